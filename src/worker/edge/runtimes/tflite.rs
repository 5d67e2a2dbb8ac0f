//! Runs a TFLite model on its interpreter, through the C API of LiteRT 2.1.0.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Result, ensure};
use libloading::os::unix::Library;
use passwalk::engine::protocol::{Element, Port, Program, Tensor};

use super::Runner;
use crate::edge::optional::c_function;

type Handle = *mut c_void;

const MOST_RANK: usize = 8;
const CPU: c_int = 1;
const HOST_MEMORY: c_int = 1;
const READ_WRITE: c_int = 2;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Layout {
    /// The rank, and in bit 7 whether it has strides.
    rank: u32,
    sizes: [i32; MOST_RANK],
    strides: [u32; MOST_RANK],
}

#[repr(C)]
struct RankedType(c_int, Layout);

/// A compiled model, with buffers for the shapes that it was last called with.
struct Model {
    library: &'static Library,
    environment: Handle,
    compiled: Handle,
    results: &'static [Port],
    inputs: Vec<Buffer>,
    outputs: Vec<Buffer>,
}

struct Buffer {
    handle: Handle,
    shape: Vec<u64>,
    /// Host memory stays where it is after it is unlocked.
    memory: *mut [u8],
}

pub fn open(program: &'static Program) -> Result<Runner> {
    let [mut environment, mut model, mut options, mut compiled] = [ptr::null_mut(); 4];
    // SAFETY: the signatures are those of the pinned wheel. Each handle is checked through its
    // status before it is used, and the code outlives the model.
    let library = unsafe {
        let library: &Library = Box::leak(Box::new(Library::new("libLiteRt.so")?));
        let start =
            c_function!(library, LiteRtCreateEnvironment(c_int, Handle, &mut Handle) -> c_int);
        check(start(0, ptr::null_mut(), &mut environment), "start")?;
        let read = c_function!(
            library,
            LiteRtCreateModelFromBuffer(*const u8, usize, &mut Handle) -> c_int
        );
        check(read(program.code.as_ptr(), program.code.len(), &mut model), "read the model")?;
        check(
            c_function!(library, LiteRtCreateOptions(&mut Handle) -> c_int)(&mut options),
            "start",
        )?;
        let choose =
            c_function!(library, LiteRtSetOptionsHardwareAccelerators(Handle, c_int) -> c_int);
        check(choose(options, CPU), "start")?;
        let compile = c_function!(library, LiteRtCreateCompiledModel(Handle, Handle, Handle, &mut Handle) -> c_int);
        check(compile(environment, model, options, &mut compiled), "prepare the model's ops")?;
        library
    };
    let (results, inputs, outputs) = (&program.results, Vec::new(), Vec::new());
    let mut model = Model { library, environment, compiled, results, inputs, outputs };
    Ok(Box::new(move |inputs| model.call(inputs)))
}

impl Model {
    fn call(&mut self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let shapes = self.inputs.iter().map(|own| &own.shape);
        if self.outputs.is_empty() || shapes.ne(inputs.iter().map(|input| &input.shape)) {
            self.fit(inputs)?;
        }
        let handles = |all: &[Buffer]| all.iter().map(|own| own.handle).collect::<Vec<_>>();
        let (given, taken) = (handles(&self.inputs), handles(&self.outputs));
        // SAFETY: as in `open`. Each buffer's memory has the length that it was made for, and the
        // runtime touches it only during the run.
        unsafe {
            for (buffer, input) in self.inputs.iter().zip(inputs) {
                (*buffer.memory).copy_from_slice(&input.data);
            }
            let run = c_function!(
                self.library,
                LiteRtRunCompiledModel(
                    Handle,
                    usize,
                    usize,
                    *const Handle,
                    usize,
                    *const Handle,
                ) -> c_int
            );
            let status =
                run(self.compiled, 0, given.len(), given.as_ptr(), taken.len(), taken.as_ptr());
            check(status, "run the model")?;
            let read = |(buffer, port): (&Buffer, &Port)| Tensor {
                shape: buffer.shape.clone(),
                element: port.element,
                data: (*buffer.memory).to_vec(),
            };
            Ok(self.outputs.iter().zip(self.results).map(read).collect())
        }
    }

    fn fit(&mut self, inputs: &[&Tensor]) -> Result<()> {
        let mut layouts = vec![Layout::default(); self.results.len()];
        // SAFETY: as in `open`, and each length is that of its own slice.
        unsafe {
            let destroy = c_function!(self.library, LiteRtDestroyTensorBuffer(Handle));
            self.inputs.drain(..).chain(self.outputs.drain(..)).for_each(|old| destroy(old.handle));
            let find = c_function!(self.library, LiteRtGetCompiledModelInputTensorLayout(Handle, usize, usize, &mut Layout) -> c_int);
            let resize = c_function!(
                self.library,
                LiteRtCompiledModelResizeInputTensor(
                    Handle,
                    usize,
                    usize,
                    *const i32,
                    usize,
                ) -> c_int
            );
            for (at, input) in inputs.iter().enumerate() {
                let (rank, mut layout) = (input.shape.len(), Layout::default());
                ensure!(rank <= MOST_RANK, "TFLite takes at most {MOST_RANK} dimensions");
                check(find(self.compiled, 0, at, &mut layout), "find an input")?;
                if shape_of(&layout) != input.shape {
                    layout.rank = rank as u32;
                    (0..rank).for_each(|axis| layout.sizes[axis] = input.shape[axis] as i32);
                    check(
                        resize(self.compiled, 0, at, layout.sizes.as_ptr(), rank),
                        "resize an input",
                    )?;
                }
                self.inputs.push(self.buffer(input.element, layout)?);
            }
            let lay_out = c_function!(
                self.library,
                LiteRtGetCompiledModelOutputTensorLayouts(
                    Handle,
                    usize,
                    usize,
                    *mut Layout,
                    bool,
                ) -> c_int
            );
            let status = lay_out(self.compiled, 0, layouts.len(), layouts.as_mut_ptr(), true);
            check(status, "work out the shapes of the results")?;
        }
        let outputs = self.results.iter().zip(layouts);
        self.outputs = outputs
            .map(|(port, layout)| self.buffer(port.element, layout))
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn buffer(&self, element: Element, layout: Layout) -> Result<Buffer> {
        let shape = shape_of(&layout);
        let length = shape.iter().product::<u64>() as usize * element.bytes();
        let (mut handle, mut memory) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: as in `open`, and the buffer is made for the length that is written.
        unsafe {
            let create = c_function!(self.library, LiteRtCreateManagedTensorBuffer(Handle, c_int, &RankedType, usize, &mut Handle) -> c_int);
            let lock = c_function!(
                self.library,
                LiteRtLockTensorBuffer(Handle, &mut *mut u8, c_int) -> c_int
            );
            let unlock = c_function!(self.library, LiteRtUnlockTensorBuffer(Handle) -> c_int);
            let own = RankedType(element.tflite(), layout);
            check(
                create(self.environment, HOST_MEMORY, &own, length.max(1), &mut handle),
                "make a tensor",
            )?;
            check(lock(handle, &mut memory, READ_WRITE) | unlock(handle), "reach a tensor")?;
            ptr::write_bytes(memory, 0, length);
        }
        Ok(Buffer { handle, shape, memory: ptr::slice_from_raw_parts_mut(memory, length) })
    }
}

fn check(status: c_int, task: &str) -> Result<()> {
    ensure!(status == 0, "TFLite could not {task} (status {status})");
    Ok(())
}

fn shape_of(layout: &Layout) -> Vec<u64> {
    layout
        .sizes
        .iter()
        .take((layout.rank & 0x7f) as usize)
        .map(|&size| size.max(0) as u64)
        .collect()
}
