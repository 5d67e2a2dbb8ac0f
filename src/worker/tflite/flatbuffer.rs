//! Reads the tables of a flatbuffer, and replaces parts of one.
//!
//! Generated readers hide the fields that they do not know, and those are what must be found.

use std::ops::Range;

use anyhow::{Context, Result};
use bytemuck::Pod;

/// A field's place in its table's declaration.
pub type Field = usize;

const WORD: usize = 4;

/// A read outside the file gives nothing, as a missing field does.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub file: &'a [u8],
    start: usize,
}

/// What a field can be given.
pub enum Data {
    Scalar(Vec<u8>),
    String(Vec<u8>),
    Vector { length: usize, bytes: Vec<u8> },
    Table(Vec<(Field, Data)>),
}

/// Changes to a flatbuffer. References only point forwards, so new data goes at its end.
pub struct Patch {
    end: usize,
    appended: Vec<u8>,
    overwrites: Vec<Overwrite>,
}

struct Overwrite {
    start: usize,
    bytes: Vec<u8>,
}

fn read<T: Pod>(file: &[u8], start: usize) -> Option<T> {
    file.get(start..)?.get(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

impl<'a> Table<'a> {
    pub fn root(file: &'a [u8]) -> Option<Self> {
        Self::behind(file, 0)
    }

    fn behind(file: &'a [u8], reference: usize) -> Option<Self> {
        Some(Self { file, start: reference + read::<u32>(file, reference)? as usize })
    }

    fn vtable(self) -> Option<Range<usize>> {
        let back = read::<i32>(self.file, self.start)?;
        let start = self.start.checked_add_signed(-(back as isize))?;
        Some(start + WORD..start + usize::from(read::<u16>(self.file, start)?))
    }

    /// Where a field is in the file, if it is set.
    pub fn slot(self, field: Field) -> Option<usize> {
        let entry = self.vtable()?.step_by(2).nth(field)?;
        let offset = read::<u16>(self.file, entry).filter(|&offset| offset != 0)?;
        Some(self.start + usize::from(offset))
    }

    /// The first field that is set beyond the `known` ones.
    pub fn unknown_field(self, known: usize) -> Option<Field> {
        (known..self.vtable()?.len() / 2).find(|&field| self.slot(field).is_some())
    }

    pub fn scalar<T: Pod>(self, field: Field) -> Option<T> {
        read(self.file, self.slot(field)?)
    }

    /// Reads a numeric field whose default is zero.
    pub fn number<T: Pod>(self, field: Field) -> T {
        self.scalar(field).unwrap_or_else(T::zeroed)
    }

    pub fn table(self, field: Field) -> Option<Self> {
        Self::behind(self.file, self.slot(field)?)
    }

    /// Where a vector's elements are in the file.
    fn elements(self, field: Field, size: usize) -> Option<Range<usize>> {
        let start = self.table(field)?.start;
        let end = start + WORD + size * read::<u32>(self.file, start)? as usize;
        (end <= self.file.len()).then_some(start + WORD..end)
    }

    /// Where each reference in a vector of tables is.
    pub fn references(self, field: Field) -> impl Iterator<Item = usize> {
        self.elements(field, WORD).unwrap_or_default().step_by(WORD)
    }

    pub fn tables(self, field: Field) -> Vec<Self> {
        self.references(field).filter_map(|start| Self::behind(self.file, start)).collect()
    }

    pub fn vector<T: Pod>(self, field: Field) -> Vec<T> {
        let bytes = &self.file[self.elements(field, size_of::<T>()).unwrap_or_default()];
        bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    pub fn bytes(self, field: Field) -> &'a [u8] {
        &self.file[self.elements(field, 1).unwrap_or_default()]
    }

    pub fn string(self, field: Field) -> String {
        String::from_utf8_lossy(self.bytes(field)).into_owned()
    }
}

impl Data {
    pub fn scalar(value: impl Pod) -> Self {
        Self::Scalar(bytemuck::bytes_of(&value).to_vec())
    }

    pub fn vector(values: &[impl Pod]) -> Self {
        Self::Vector { length: values.len(), bytes: bytemuck::cast_slice(values).to_vec() }
    }
}

impl Patch {
    /// Starts a change to a flatbuffer that ends at `end`.
    pub fn new(end: usize) -> Self {
        Self { end, appended: Vec::new(), overwrites: Vec::new() }
    }

    /// The field must be set already, since a table cannot grow.
    pub fn set(&mut self, table: Table, field: Field, data: Data) -> Result<()> {
        self.set_at(table.slot(field).context("TensorFlow's exporter left out a field")?, data);
        Ok(())
    }

    pub fn set_at(&mut self, slot: usize, data: Data) {
        let target = match data {
            Data::Scalar(bytes) => return self.overwrites.push(Overwrite { start: slot, bytes }),
            Data::String(bytes) => self.append_vector(bytes.len(), &[&bytes[..], b"\0"].concat()),
            Data::Vector { length, bytes } => self.append_vector(length, &bytes),
            Data::Table(fields) => self.append_table(fields),
        };
        self.set_at(slot, Data::scalar((target - slot) as u32));
    }

    /// Pads the new data to a multiple of `alignment`, and returns its size.
    pub fn pad(&mut self, alignment: usize) -> usize {
        self.appended.resize(self.appended.len().next_multiple_of(alignment), 0);
        self.appended.len()
    }

    pub fn apply(self, file: &mut Vec<u8>) {
        file.splice(self.end..self.end, self.appended);
        for Overwrite { start, bytes } in self.overwrites {
            file[start..start + bytes.len()].copy_from_slice(&bytes);
        }
    }

    fn append(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let start = (self.end + self.appended.len()).next_multiple_of(alignment);
        self.appended.resize(start - self.end, 0);
        self.appended.extend(bytes);
        start
    }

    /// Appends a vector whose elements are aligned for any scalar.
    fn append_vector(&mut self, length: usize, bytes: &[u8]) -> usize {
        let start = self.append(bytemuck::bytes_of(&[0, length as u32]), 8) + WORD;
        self.append(bytes, 1);
        start
    }

    /// Each field gets 8 bytes, which suits any scalar and any reference.
    fn append_table(&mut self, fields: Vec<(Field, Data)>) -> usize {
        const STRIDE: usize = 8;
        let count = fields.iter().map(|(field, _)| field + 1).max().unwrap_or(0);
        let size = STRIDE * (fields.len() + 1);
        let mut vtable = vec![0; count + 2];
        (vtable[0], vtable[1]) = (2 * vtable.len() as u16, size as u16);
        for (at, (field, _)) in fields.iter().enumerate() {
            vtable[field + 2] = (STRIDE * (at + 1)) as u16;
        }
        let vtable = self.append(bytemuck::cast_slice(&vtable), 2);
        let start = self.append(&vec![0; size], STRIDE);
        self.set_at(start, Data::scalar((start - vtable) as i32));
        for (at, (_, data)) in fields.into_iter().enumerate() {
            self.set_at(start + STRIDE * (at + 1), data);
        }
        start
    }
}
