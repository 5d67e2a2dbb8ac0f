//! Which layer of a model an op belongs to, from the names in its location.
//!
//! An op that several were fused into has all of their names, the last one's first. It also has the
//! names of its constants, and equal constants are shared, so a name can be another layer's.

/// The names in one op's location.
pub struct LayerNames<'a> {
    /// As the location has them. A `.tflite` file joins several into one with semicolons.
    recorded: Vec<&'a str>,
    parts: Vec<Part<'a>>,
    chosen: Part<'a>,
}

/// One of the ops that went into an op.
#[derive(Clone, Copy)]
struct Part<'a> {
    name: &'a str,
    /// Which of the recorded names holds it.
    position: usize,
    kind: Kind,
}

/// What an op does. Of several that were fused, the one with the earliest kind names the result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Contraction(Contraction),
    Other,
    Bias,
    Normalization,
    Activation,
    Layout,
    Constant,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Contraction {
    Convolution,
    Depthwise,
    Product,
}

impl<'a> LayerNames<'a> {
    /// Takes the op's name, which may be empty, and the names in its location without those of its
    /// callers. TensorFlow puts an op's type, as `Conv2D:`, before its name. `None` if there is no name.
    pub fn new(op: &str, names: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let (mut recorded, mut parts, mut stated_type) = (Vec::new(), Vec::new(), None);
        for name in names {
            if let Some(op_type) = name.strip_suffix(':') {
                stated_type = Some(op_type);
                continue;
            }
            let stated = stated_type.take().map(Kind::of).filter(|&kind| kind != Kind::Other);
            // A semicolon in a name that no converter made is only a part of that name.
            let is_node = |part: &str| part.contains('/') || Kind::of_node(part) != Kind::Other;
            let is_joined = name.contains(';') && name.split(';').any(is_node);
            let names = name.split(|c| c == ';' && is_joined);
            parts.extend(names.filter(|name| !name.is_empty()).map(|name| Part {
                name,
                position: recorded.len(),
                kind: stated.unwrap_or_else(|| Kind::of_node(without_function(name))),
            }));
            recorded.push(name);
        }
        let chosen = choose(Kind::of(op.rsplit('.').next().unwrap_or(op)), &parts)?;
        Some(Self { recorded, parts, chosen })
    }

    /// The name of the op's layer. All that shows a layer's name has it from here.
    pub fn name(&self) -> &'a str {
        without_function(self.chosen.name)
    }

    /// That name with the function that TensorFlow traced it in, if the location has that.
    pub fn qualified_name(&self) -> &'a str {
        self.chosen.name
    }

    /// Which of the names that are not types holds that name.
    pub fn position(&self) -> usize {
        self.chosen.position
    }

    /// A saved recipe may call a layer by the first name in its location.
    pub fn is(&self, name: &str) -> bool {
        [self.name(), self.qualified_name(), self.recorded[0]].contains(&name)
    }

    /// Whether the name of any op that was fused into this one holds the text.
    pub fn contains(&self, text: &str) -> bool {
        // An op has one contraction, so any other came with a shared constant.
        let is_own = |part: &&Part| {
            !matches!((part.kind, self.chosen.kind), (Kind::Contraction(_), Kind::Contraction(_)))
                || scope(part.name) == scope(self.chosen.name)
        };
        match text.contains(';') {
            true => self.recorded.iter().any(|name| name.contains(text)),
            false => self.parts.iter().filter(is_own).any(|part| part.name.contains(text)),
        }
    }
}

/// TensorFlow writes `node@function`, and numbers its functions anew in each run.
pub fn without_function(name: &str) -> &str {
    let is_function = |tail: &str| {
        let is_numbered = tail.rsplit_once('_').is_some_and(|(_, end)| end.parse::<u64>().is_ok());
        tail.is_empty() || tail.starts_with("__") || (is_numbered && !tail.contains('/'))
    };
    let split = name.split_once('@').filter(|(node, tail)| !node.is_empty() && is_function(tail));
    split.map_or(name, |(node, _)| node)
}

fn choose<'a>(op: Kind, parts: &[Part<'a>]) -> Option<Part<'a>> {
    let rank = |&(at, part): &(usize, &Part)| {
        let Kind::Contraction(_) = part.kind else {
            return (part.kind != op, part.kind, false, at);
        };
        // A contraction's bias is in its scope, and its own name follows those of its constants.
        let is_beside =
            |other: &Part| other.name != part.name && scope(other.name) == scope(part.name);
        let kind = Kind::Contraction(Contraction::Convolution);
        (part.kind != op, kind, !parts.iter().any(is_beside), parts.len() - at)
    };
    parts.iter().enumerate().min_by_key(rank).map(|(_, part)| *part)
}

fn scope(name: &str) -> &str {
    without_function(name).rsplit_once('/').map_or(name, |(scope, _)| scope)
}

impl Kind {
    /// A node is named after its type, unless its author named it.
    fn of_node(name: &str) -> Self {
        let (scope, last) = name.rsplit_once('/').unwrap_or(("", name));
        match Self::of(last) {
            // Keras 3 spells a normalization out in arithmetic.
            Self::Other if scope.ends_with("batchnorm") => Self::Normalization,
            kind => kind,
        }
    }

    /// Takes an op's type in the spelling of any framework, perhaps with a number after it.
    fn of(op_type: &str) -> Self {
        let word = op_type.split('[').next().unwrap_or_default().to_lowercase().replace('_', "");
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let starts = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        let is = |words: &[&str]| words.contains(&word);
        if starts(&["depthwise"]) {
            Self::Contraction(Contraction::Depthwise)
        } else if starts(&["conv1d", "conv2d", "conv3d", "convolution", "convgeneral"])
            || is(&["conv", "transposeconv", "convtranspose", "separableconv2d"])
        {
            Self::Contraction(Contraction::Convolution)
        } else if starts(&["matmul", "batchmatmul", "einsum", "fullyconnected"])
            || is(&["dot", "dotgeneral"])
        {
            Self::Contraction(Contraction::Product)
        } else if starts(&["biasadd"]) {
            Self::Bias
        } else if starts(&["fusedbatchnorm", "batchnorm"]) {
            Self::Normalization
        } else if is(&["relu", "tanh", "clipbyvalue"]) {
            Self::Activation
        } else if is(&["reshape", "squeeze", "expanddims", "transpose", "identity"]) {
            Self::Layout
        } else if word.ends_with("const")
            || is(&["constant", "readvariableop", "resource", "read", "kernel", "bias", "weights"])
        {
            Self::Constant
        } else {
            Self::Other
        }
    }
}
