//! Cuts the user's arrays into samples for a model, one at a time. `docs/quantization.md` has the rules.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::Xxh3Default;

use super::arrays::{self, Argument, Layout, Place};
use super::binding;
use crate::engine::protocol::{EntryPoint, Parameter, Port, Sample};
use crate::numerics::{Element, Shape, Tensor, TensorType};
use crate::text::plural;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct SampleChoice {
    pub paths: Vec<PathBuf>,
    /// How many samples to make up.
    pub random: Option<usize>,
}

pub struct Samples {
    arguments: Vec<Argument>,
    random: usize,
    /// Changes when a file does.
    pub digest: u64,
}

/// Samples that have been checked against a function's inputs.
pub struct Feed {
    pub count: usize,
    pub is_random: bool,
    inputs: Vec<(Port, TensorType)>,
    groups: Vec<Group>,
}

/// An array for each input, how many samples they hold, and the shapes of one.
struct Group {
    places: Vec<Place>,
    count: usize,
    shapes: Vec<Vec<u64>>,
}

impl Samples {
    /// `None` if the user gave none.
    pub fn open(choice: &SampleChoice) -> Result<Option<Self>> {
        let arguments: Vec<_> =
            choice.paths.iter().map(|word| Argument::open(word)).collect::<Result<_>>()?;
        let mut samples = Self { arguments, random: choice.random.unwrap_or(0), digest: 0 };
        let mut hasher = Xxh3Default::new();
        (&samples.arguments, samples.random).hash(&mut hasher);
        for path in samples.files() {
            let file = path.metadata()?;
            (file.len(), file.modified()?).hash(&mut hasher);
        }
        samples.digest = hasher.finish();
        Ok(Some(samples).filter(|samples| samples.random > 0 || !samples.arguments.is_empty()))
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.arguments
            .iter()
            .flat_map(|argument| &argument.files)
            .map(|arrays| arrays[0].path.clone())
    }

    /// One array for each input, as it was saved. A silent cast would change the numbers that the
    /// user came to check.
    pub fn one_call(&self, entry: &EntryPoint) -> Result<Vec<(Place, Tensor)>> {
        let fit = |input: &Parameter, Layout { shape, element }: &Layout| {
            let wanted = input.tensor.as_ref()?;
            let given = Tensor { shape: shape.clone(), element: *element, data: Vec::new() };
            (wanted.admits(&given.tensor_type())
                && Element::of_mlir(&wanted.element) == Some(*element))
            .then_some(1)
        };
        let mut sets = binding::bind(entry, &self.arguments_for(entry, entry), &fit)?;
        ensure!(
            sets.len() == 1,
            "{}, and --input gave arrays for {}. Stack them into one batch, or run them one by one",
            binding::takes(entry),
            plural(sets.len(), "call")
        );
        let read = |(input, place): (&Parameter, Place)| {
            let (name, tensor) = (&input.name, place.read()?);
            let wanted = input
                .tensor
                .as_ref()
                .with_context(|| format!("the input {name} is not a tensor or a memref"))?;
            ensure!(
                fit(input, &place.layout()?).is_some(),
                "the input {name} is {wanted}, but {place} holds {}",
                tensor.tensor_type()
            );
            Ok((place, tensor))
        };
        entry.inputs.iter().zip(sets.swap_remove(0)).map(read).collect()
    }

    /// `splits` takes a first size that is not known for a batch, and feeds its rows one by one.
    pub fn feed(&self, entry: &EntryPoint, splits: bool) -> Result<Feed> {
        self.feed_signature(entry, entry, splits)?.with_context(|| {
            format!("{}, and the data is all for other signatures", binding::takes(entry))
        })
    }

    /// The samples for `entry` or one of its other signatures. `None` if none is meant for it.
    pub fn feed_signature(
        &self,
        entry: &EntryPoint,
        signature: &EntryPoint,
        splits: bool,
    ) -> Result<Option<Feed>> {
        let (arguments, is_random) = (self.arguments_for(entry, signature), self.random > 0);
        if arguments.is_empty() && !is_random {
            return Ok(None);
        }
        let [ports, _] = super::ports(signature)?;
        let types = signature.inputs.iter().filter_map(|input| input.tensor.clone());
        let inputs: Vec<_> = ports.into_iter().zip(types).collect();
        let fit = |input: &Parameter, layout: &Layout| {
            Some(divide(signature, input.tensor.as_ref()?, &layout.shape, splits)?.0)
        };
        let sets = if is_random { Vec::new() } else { binding::bind(signature, &arguments, &fit)? };
        let groups: Vec<Group> = sets
            .into_iter()
            .map(|places| group(signature, places, splits))
            .collect::<Result<_>>()?;
        let count = self.random + groups.iter().map(|group| group.count).sum::<usize>();
        ensure!(count > 0, "the input files hold no samples");
        Ok(Some(Feed { count, is_random, inputs, groups }))
    }

    /// What names a signature's inputs is for it. The rest is for the entry function, and for any
    /// signature that takes just the same.
    fn arguments_for(&self, entry: &EntryPoint, signature: &EntryPoint) -> Vec<&Argument> {
        let takes_the_same = signature.inputs == entry.inputs;
        let is_for_another = |argument: &Argument| {
            entry.other_signatures.iter().any(|other| binding::names_inputs_of(other, argument))
        };
        let fits = |argument: &Argument| {
            let fits = |place: &Place| {
                let name = argument.input.as_deref().unwrap_or(place.label());
                let input = signature.inputs.iter().find(|input| input.answers_to(name));
                let both = input.and_then(|input| input.tensor.as_ref()).zip(place.layout().ok());
                both.is_none_or(|(wanted, layout)| {
                    divide(signature, wanted, &layout.shape, true).is_some()
                })
            };
            entry.other_signatures.is_empty() || argument.files[0].iter().all(fits)
        };
        let is_for_it = |argument: &&Argument| {
            (binding::names_inputs_of(signature, argument) && fits(argument))
                || (takes_the_same && !is_for_another(argument))
        };
        self.arguments.iter().filter(is_for_it).collect()
    }
}

fn group(entry: &EntryPoint, places: Vec<Place>, splits: bool) -> Result<Group> {
    let shapes: Vec<Vec<u64>> =
        arrays::with_open(&places, |all| Ok(all.into_iter().map(|array| array.shape).collect()))?;
    let divided = |splits: bool| -> Result<(Vec<u64>, Vec<Vec<u64>>)> {
        let divide = |((input, shape), place): ((&Parameter, &Vec<u64>), &Place)| {
            let name = &input.name;
            let wanted = input.tensor.as_ref().context("an input is not a tensor")?;
            divide(entry, wanted, shape, splits).with_context(|| {
                format!("the input {name} is {wanted}, but {place} has the shape {shape:?}")
            })
        };
        entry.inputs.iter().zip(&shapes).zip(&places).map(divide).collect()
    };
    let agree = |counts: &[u64]| counts.iter().all(|&count| count == counts[0]);
    let (counts, shapes) = match divided(splits)? {
        (counts, _) if !agree(&counts) => divided(false)?,
        agreeing => agreeing,
    };
    ensure!(agree(&counts), "the arrays hold different numbers of samples: {counts:?}");
    Ok(Group { places, count: counts.first().map_or(1, |&count| count as usize), shapes })
}

/// How many samples an array holds, and the shape of one.
fn divide(
    entry: &EntryPoint,
    wanted: &TensorType,
    given: &[u64],
    splits: bool,
) -> Option<(u64, Vec<u64>)> {
    let whole = Some((1, given.to_vec()));
    // A vector is a batch of scalars if it has one element, or if other inputs must confirm the count.
    let has_batch = |sizes: &&Shape| match sizes[..] {
        [] | [None] => false,
        [Some(size)] => size == 1 || entry.inputs.len() > 1,
        _ => true,
    };
    let batches = wanted.shape.as_ref().filter(has_batch).and_then(|sizes| {
        let (batch, (&rows, rest)) = (sizes[0].unwrap_or(1), given.split_first()?);
        (rows.checked_rem(batch)? == 0).then(|| (rows / batch, [&[batch], rest].concat()))
    });
    let stack = given.split_first().map(|(&count, rest)| (count, rest.to_vec()));
    let unbatched = Some((1, [&[1], given].concat()));
    let ways = if splits {
        [batches, whole, stack, unbatched]
    } else {
        [whole, batches, stack, unbatched]
    };
    ways.into_iter().flatten().find(|(_, shape)| {
        let shape = Some(shape.iter().copied().map(Some).collect());
        wanted.admits(&TensorType { shape, element: String::new() })
    })
}

impl Feed {
    /// A phrase such as "100 random samples".
    pub fn label(&self) -> String {
        plural(self.count, if self.is_random { "random sample" } else { "sample" })
    }

    /// The shapes of a sample, if all have the same.
    pub fn shapes(&self) -> Option<Vec<Vec<u64>>> {
        let Some((first, others)) = self.groups.split_first() else {
            return Some(self.inputs.iter().map(|(_, wanted)| made_up_shape(wanted)).collect());
        };
        others.iter().all(|group| group.shapes == first.shapes).then(|| first.shapes.clone())
    }

    /// How many tensors a sample has.
    pub fn width(&self) -> usize {
        self.inputs.len()
    }

    /// It visits the same samples at each call.
    pub fn for_each(&self, mut visit: impl FnMut(Sample) -> Result<()>) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in (0..self.count).filter(|_| self.is_random) {
            visit(self.inputs.iter().map(|input| made_up(input, &mut random)).collect())?;
        }
        for Group { places, count, shapes } in &self.groups {
            arrays::with_open(places, |mut arrays| {
                (0..*count).try_for_each(|_| {
                    let next = (0..places.len()).map(|at| {
                        let given = arrays[at].take(shapes[at].clone());
                        let given = given.map_err(|error| places[at].blame(error))?;
                        converted(given, &self.inputs[at].0, &places[at])
                    });
                    visit(next.collect::<Result<_>>()?)
                })
            })?;
        }
        Ok(())
    }
}

/// Floats are uniform in -1 to 1, quantized inputs are over their range, and integers are 0 or 1.
fn made_up((port, wanted): &(Port, TensorType), random: &mut fastrand::Rng) -> Tensor {
    let shape = made_up_shape(wanted);
    let value = |_| match &port.scheme {
        Some(scheme) => random.i64(scheme.storage.lowest..=scheme.storage.highest) as f64,
        None if port.element.is_float() => random.f64() * 2.0 - 1.0,
        None => random.u8(..2).into(),
    };
    Tensor::of_values(shape.clone(), port.element, (0..shape.iter().product::<u64>()).map(value))
}

fn made_up_shape(wanted: &TensorType) -> Vec<u64> {
    wanted.shape.iter().flatten().map(|size| size.unwrap_or(1)).collect()
}

/// A quantized input takes its own integers, or real values.
fn converted(given: Tensor, port: &Port, place: &Place) -> Result<Tensor> {
    if given.element == port.element {
        return Ok(given);
    }
    let element = if port.scheme.is_some() { Element::SINGLE } else { port.element };
    let converted = Tensor::of_values(given.shape.clone(), element, given.values());
    ensure!(
        element.is_float() || converted.values().eq(given.values()),
        "{place} has values that the input's type, {}, cannot hold",
        element.mlir()
    );
    Ok(converted)
}
