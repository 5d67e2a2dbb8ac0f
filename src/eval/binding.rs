//! Decides which array goes to which input. Where two answers are possible, it asks.

use anyhow::{Context, Result, bail, ensure};

use super::arrays::{Argument, Layout, Place};
use crate::engine::protocol::{EntryPoint, Parameter};
use crate::text::{nearest_hint, plural};

/// The words by which people name the answers that they save beside their data.
const LABEL_WORDS: [&str; 9] =
    ["y", "ys", "label", "labels", "target", "targets", "output", "outputs", "expected"];

/// How many samples for this input an array holds, or `None` if it does not fit.
pub type Fit<'a> = &'a dyn Fn(&Parameter, &Layout) -> Option<u64>;

/// The arrays that may be one input's: one for each file of a folder.
struct Column<'a> {
    /// The name that the user gave it, with `NAME=`.
    input: Option<&'a str>,
    /// The name that it was saved under.
    label: &'a str,
    places: Vec<&'a Place>,
    /// An archive may hold more than the inputs. A file that is named must be used.
    is_optional: bool,
}

/// Sets of arrays, each with one for every input.
pub fn bind(entry: &EntryPoint, arguments: &[&Argument], fit: Fit) -> Result<Vec<Vec<Place>>> {
    for name in arguments.iter().filter_map(|argument| argument.input.as_deref()) {
        let hint = || nearest_hint(name, entry.inputs.iter().map(|input| input.name.as_str()));
        ensure!(
            entry.inputs.iter().any(|input| input.answers_to(name)),
            "there is no input '{name}'{} {}",
            hint(),
            takes(entry)
        );
    }
    if let [input] = &entry.inputs[..] {
        let places = for_only_input(entry, input, arguments, fit)?;
        return Ok(places.into_iter().map(|place| vec![place.clone()]).collect());
    }
    let is_archive = |argument: &&Argument| {
        argument.input.is_none()
            && !argument.is_selection
            && argument.files.iter().all(|arrays| arrays[0].member.is_some())
    };
    let files = || arguments.iter().flat_map(|argument| &argument.files);
    let mut sets = Vec::new();
    if arguments.iter().all(is_archive) && files().all(|arrays| arrays.len() >= entry.inputs.len())
    {
        for arrays in files() {
            sets.extend(assign(entry, arrays.iter().map(Column::of_member).collect(), fit)?);
        }
        return Ok(sets);
    }
    let mut columns: Vec<Column> = Vec::new();
    for argument in arguments {
        if let (true, [arrays]) = (is_archive(argument), &argument.files[..]) {
            columns.extend(arrays.iter().map(Column::of_member));
            continue;
        }
        let column = Column::of_argument(argument)?;
        match columns.iter_mut().find(|other| other.input.is_some() && other.input == column.input)
        {
            Some(earlier) => earlier.places.extend(column.places),
            None => columns.push(column),
        }
    }
    assign(entry, columns, fit)
}

/// Whether the user has named this function's inputs in an argument.
pub fn names_inputs_of(entry: &EntryPoint, argument: &Argument) -> bool {
    let has = |input: &Parameter| {
        argument.files[0].iter().filter_map(Place::name).any(|name| input.answers_to(name))
    };
    match &argument.input {
        Some(name) => entry.inputs.iter().any(|input| input.answers_to(name)),
        None => !entry.inputs.is_empty() && entry.inputs.iter().all(has),
    }
}

pub fn takes(entry: &EntryPoint) -> String {
    let inputs = Vec::from_iter(entry.inputs.iter().map(ToString::to_string)).join(", ");
    format!("@{} takes {} ({inputs})", entry.name, plural(entry.inputs.len(), "input"))
}

fn is_label(name: &str) -> bool {
    let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
    words.any(|word| LABEL_WORDS.iter().any(|label| word.eq_ignore_ascii_case(label)))
}

fn for_only_input<'a>(
    entry: &EntryPoint,
    input: &Parameter,
    arguments: &[&'a Argument],
    fit: Fit,
) -> Result<Vec<&'a Place>> {
    let mut places = Vec::new();
    let mut labels = Vec::new();
    for argument in arguments {
        for arrays in &argument.files {
            let is_chosen =
                argument.is_selection || (argument.input.is_some() && !argument.path.is_dir());
            match &arrays[..] {
                _ if argument.is_selection => places.extend(arrays),
                [only]
                    if !is_chosen && is_label(only.label()) && !input.answers_to(only.label()) =>
                {
                    labels.push(only)
                }
                [only] => places.push(only),
                _ => places.extend(data_in_archive(entry, input, arrays, fit)?),
            }
        }
    }
    // What is given alone is data whatever its name, as when one model's output feeds the next.
    match labels.first() {
        _ if places.is_empty() => Ok(labels),
        Some(label) if arguments.iter().any(|argument| argument.path == label.path) => bail!(
            "{}, and {label} seems to hold labels. Leave it out, or write {}={}",
            takes(entry),
            input.name,
            label.path.display()
        ),
        _ => Ok(places),
    }
}

fn data_in_archive<'a>(
    entry: &EntryPoint,
    input: &Parameter,
    arrays: &'a [Place],
    fit: Fit,
) -> Result<Vec<&'a Place>> {
    if let Some(named) = arrays.iter().find(|array| input.answers_to(array.label())) {
        return Ok(vec![named]);
    }
    let data: Vec<&Place> = arrays.iter().filter(|array| !is_label(array.label())).collect();
    let layouts: Vec<Layout> = data.iter().map(|array| array.layout()).collect::<Result<_>>()?;
    let counts: Vec<Option<u64>> = layouts.iter().map(|layout| fit(input, layout)).collect();
    let fitting: Vec<usize> = (0..data.len()).filter(|&at| counts[at].is_some()).collect();
    let size = |at: usize| layouts[at].shape.iter().product::<u64>();
    let stem =
        |at: usize| data[at].label().trim_end_matches(|letter: char| letter.is_ascii_digit());
    match fitting[..] {
        // One that does not fit gets its own error.
        _ if data.len() == 1 => return Ok(data),
        // Labels are smaller than their data, so a larger array that does not fit may be what was meant.
        [only] if (0..data.len()).all(|other| size(other) <= size(only)) => {
            return Ok(vec![data[only]]);
        }
        // This is what `np.savez(file, *samples)` writes.
        [first, _, _, ..]
            if (0..data.len()).all(|at| counts[at] == Some(1) && stem(at) == stem(first)) =>
        {
            return Ok(data);
        }
        _ => {}
    }
    let describe = |array: &Place| Ok(format!("{} {:?}", array.label(), array.layout()?.shape));
    let (path, held) = (arrays[0].path.display(), arrays.iter().take(8).map(describe));
    bail!(
        "{}, and it is not clear which array of {path} is for it: {}{}. Name one, as in {path}:{}",
        takes(entry),
        held.collect::<Result<Vec<_>>>()?.join(", "),
        if arrays.len() > 8 { ", …" } else { "" },
        fitting.first().map_or(&arrays[0], |&at| data[at]).label()
    )
}

impl<'a> Column<'a> {
    fn of_member(place: &'a Place) -> Self {
        Self { input: None, label: place.label(), places: vec![place], is_optional: true }
    }

    fn of_argument(argument: &'a Argument) -> Result<Self> {
        let (input, mut places) = (argument.input.as_deref(), Vec::new());
        for arrays in &argument.files {
            if argument.is_selection || arrays.len() == 1 {
                places.extend(arrays);
                continue;
            }
            let path = arrays[0].path.display();
            let named = arrays.iter().find(|array| array.name() == input);
            places.push(named.with_context(|| {
                format!("{path} holds several arrays: name one, as in {path}:{}", arrays[0].label())
            })?);
        }
        let folder = argument.path.file_name().filter(|_| argument.path.is_dir());
        let label = folder.and_then(|name| name.to_str()).unwrap_or(places[0].label());
        Ok(Self { input, label, places, is_optional: false })
    }
}

fn assign(entry: &EntryPoint, mut columns: Vec<Column>, fit: Fit) -> Result<Vec<Vec<Place>>> {
    let (inputs, given) = (&entry.inputs, columns.len());
    let labels = Vec::from_iter(columns.iter().map(|column| column.input.unwrap_or(column.label)))
        .join(", ");
    let mut take = |input: &Parameter| {
        let by_user = columns
            .iter()
            .position(|column| column.input.is_some_and(|name| input.answers_to(name)));
        // Where the order is known, plain files go by it whatever they are called.
        let by_label = columns.iter().position(|column| {
            column.input.is_none()
                && (column.is_optional || entry.is_order_arbitrary)
                && input.answers_to(column.label)
        });
        by_user.or(by_label).map(|at| columns.remove(at))
    };
    let mut chosen: Vec<Option<Column>> = inputs.iter().map(&mut take).collect();
    let open: Vec<usize> = (0..inputs.len()).filter(|&at| chosen[at].is_none()).collect();
    columns.retain(|column| !column.is_optional || !(open.is_empty() || is_label(column.label)));
    ensure!(columns.len() == open.len(), "{}, and --input gave {given}: {labels}", takes(entry));

    // Names in an archive that are not the model's say nothing of the order.
    let is_ordered = !entry.is_order_arbitrary
        && open.iter().zip(&columns).all(|(&at, column)| {
            !column.is_optional || !inputs[at].is_named || column.label.starts_with("arr_")
        });
    let order = match is_ordered || open.len() < 2 {
        true => Vec::from_iter(0..open.len()),
        false => only_order(entry, &open, &columns, fit)?,
    };
    let mut columns: Vec<Option<Column>> = columns.into_iter().map(Some).collect();
    open.iter().zip(order).for_each(|(&input, column)| chosen[input] = columns[column].take());

    let chosen: Vec<Column> = chosen.into_iter().flatten().collect();
    let length = chosen.first().map_or(1, |column| column.places.len());
    ensure!(
        chosen.iter().all(|column| column.places.len() == length),
        "{}, and they were given different numbers of files",
        takes(entry)
    );
    let across = |at: usize| chosen.iter().map(|column| column.places[at].clone()).collect();
    Ok((0..length).map(across).collect())
}

/// For each open input its column, if the shapes and types allow just one way.
fn only_order(
    entry: &EntryPoint,
    open: &[usize],
    columns: &[Column],
    fit: Fit,
) -> Result<Vec<usize>> {
    let layouts: Vec<Layout> =
        columns.iter().map(|column| column.places[0].layout()).collect::<Result<_>>()?;
    let fits = |input: &Parameter, layout: &Layout| {
        let element = input.tensor.as_ref().map_or("", |tensor| &tensor.element);
        let is_same_kind = element.starts_with('!')
            || crate::numerics::numbers::is_float(element) == layout.element.is_float();
        is_same_kind && fit(input, layout).is_some()
    };
    let candidates = |&input: &usize| {
        Vec::from_iter((0..columns.len()).filter(|&at| fits(&entry.inputs[input], &layouts[at])))
    };
    // Where there is just one way, some input always has just one column left.
    let (mut candidates, mut order): (Vec<_>, _) =
        (open.iter().map(candidates).collect(), vec![None; open.len()]);
    while let Some(input) = candidates.iter().position(|columns| columns.len() == 1) {
        let column = candidates[input][0];
        order[input] = Some(column);
        candidates.iter_mut().for_each(|columns| columns.retain(|&other| other != column));
    }
    let is_unclear = candidates.iter().any(|columns| !columns.is_empty());
    order.into_iter().collect::<Option<_>>().with_context(|| {
        let names = open.iter().map(|&input| format!("{}=X.npy", entry.inputs[input].name));
        format!(
            "{}, and the arrays {}. Name them, as in --input {}",
            takes(entry),
            if is_unclear { "could be swapped" } else { "do not fit those" },
            Vec::from_iter(names).join(" ")
        )
    })
}
