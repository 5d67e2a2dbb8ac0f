//! Cuts the user's arrays into samples for a model, one at a time. `docs/quantization.md` has the rules.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::Xxh3Default;

use super::arrays::{self, Place};
use crate::engine::protocol::{Element, EntryPoint, Parameter, Port, Sample, Tensor, TensorType};
use crate::text::plural;

#[derive(Clone, Debug, Default)]
pub struct SampleChoice {
    pub paths: Vec<PathBuf>,
    /// How many samples to make up.
    pub random: Option<usize>,
}

pub struct Samples {
    /// For each path its files, and for each of those its arrays.
    arguments: Vec<Vec<Vec<Place>>>,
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
            choice.paths.iter().map(|path| arrays::list(path)).collect::<Result<_>>()?;
        let mut samples = Self { arguments, random: choice.random.unwrap_or(0), digest: 0 };
        let mut hasher = Xxh3Default::new();
        (&samples.arguments, samples.random).hash(&mut hasher);
        for path in samples.files() {
            let file = path.metadata()?;
            (file.len(), file.modified()?).hash(&mut hasher);
        }
        samples.digest = hasher.finish();
        Ok(Some(samples).filter(|own| own.random > 0 || !own.arguments.is_empty()))
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.arguments.iter().flatten().map(|arrays| arrays[0].path.clone())
    }

    /// `splits` takes a first size that is not known for a batch, and feeds its rows one by one.
    pub fn feed(&self, entry: &EntryPoint, splits: bool) -> Result<Feed> {
        let [ports, _] = super::ports(entry)?;
        let types = entry.inputs.iter().filter_map(|input| input.tensor.clone());
        let inputs: Vec<_> = ports.into_iter().zip(types).collect();
        let (mut groups, is_random) = (Vec::new(), self.random > 0);
        for choices in self.assign(entry)? {
            let (fitting, others): (Vec<_>, Vec<_>) = choices
                .into_iter()
                .map(|places| group(entry, places, splits))
                .partition(Result::is_ok);
            let kept = if fitting.is_empty() { others } else { fitting };
            groups.extend(kept.into_iter().collect::<Result<Vec<_>>>()?);
        }
        let count = self.random + groups.iter().map(|group| group.count).sum::<usize>();
        ensure!(count > 0, "the input files hold no samples");
        Ok(Feed { count, is_random, inputs, groups })
    }

    /// Sets of arrays for the inputs. Of each list, at least one set must fit; the rest may be labels.
    fn assign(&self, entry: &EntryPoint) -> Result<Vec<Vec<Vec<Place>>>> {
        let wanted = entry.inputs.len();
        let names = || Vec::from_iter(entry.inputs.iter().map(|input| &*input.name)).join(", ");
        let takes = || format!("@{} takes {} ({})", entry.name, plural(wanted, "input"), names());
        let files = || self.arguments.iter().flatten();
        let in_one_file = |arrays: &Vec<Place>| {
            let named = |input: &Parameter| {
                let is_own = |name: &str| input.answers_to(name);
                arrays.iter().find(|array| array.name().is_some_and(is_own)).cloned()
            };
            match entry.inputs.iter().map(named).collect::<Option<Vec<_>>>() {
                Some(places) if wanted > 0 => Ok(vec![places]),
                _ if wanted == 1 => Ok(arrays.iter().map(|array| vec![array.clone()]).collect()),
                _ if wanted == arrays.len() => Ok(vec![arrays.clone()]),
                _ => bail!(
                    "{}, but {} holds {}",
                    takes(),
                    arrays[0].path.display(),
                    plural(arrays.len(), "array")
                ),
            }
        };
        if wanted == 1 || files().all(|arrays| arrays[0].member.is_some()) {
            return files().map(in_one_file).collect();
        }
        ensure!(
            self.arguments.len() == wanted,
            "{}, and --input gave {}",
            takes(),
            self.arguments.len()
        );
        let length = self.arguments[0].len();
        ensure!(
            self.arguments.iter().all(|files| files.len() == length),
            "{}, and their folders have different numbers of files",
            takes()
        );
        let across = |at: usize| self.arguments.iter().map(|files| files[at][0].clone()).collect();
        Ok((0..length).map(|at| vec![across(at)]).collect())
    }
}

fn group(entry: &EntryPoint, places: Vec<Place>, splits: bool) -> Result<Group> {
    let shapes: Vec<Vec<u64>> =
        arrays::with_open(&places, |all| Ok(all.into_iter().map(|array| array.shape).collect()))?;
    let divided = |splits: bool| -> Result<(Vec<u64>, Vec<Vec<u64>>)> {
        let divide = |((input, shape), place): ((&Parameter, &Vec<u64>), &Place)| {
            let name = &input.name;
            let wanted = input.tensor.as_ref().context("an input is not a tensor")?;
            divide(wanted, shape, splits).with_context(|| {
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
fn divide(wanted: &TensorType, given: &[u64], splits: bool) -> Option<(u64, Vec<u64>)> {
    let whole = Some((1, given.to_vec()));
    let batches = wanted.shape.as_ref().filter(|own| own.len() > 1).and_then(|own| {
        let (batch, (&rows, rest)) = (own[0].unwrap_or(1), given.split_first()?);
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
    /// As in "100 random samples".
    pub fn label(&self) -> String {
        plural(self.count, if self.is_random { "random sample" } else { "sample" })
    }

    /// How many tensors a sample has.
    pub fn width(&self) -> usize {
        self.inputs.len()
    }

    /// The same samples each time.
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
    let shape: Vec<u64> = wanted.shape.iter().flatten().map(|size| size.unwrap_or(1)).collect();
    let value = |_| match &port.scheme {
        Some(scheme) => random.i64(scheme.storage.lowest..=scheme.storage.highest) as f64,
        None if port.element.is_float() => random.f64() * 2.0 - 1.0,
        None => random.u8(..2).into(),
    };
    Tensor::of_values(shape.clone(), port.element, (0..shape.iter().product::<u64>()).map(value))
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
