//! Runs a TFLite model on its interpreter, through the C API of LiteRT 2.1.0.

use std::ffi::{c_int, c_void};
use std::ptr;

use anyhow::{Result, ensure};
use libloading::os::unix::Library;
use passwalk::engine::protocol::{Element, Evaluate, Tensor};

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

pub fn run(job: &Evaluate) -> Result<Vec<Tensor>> {
    let check = |status: c_int, task: &str| {
        ensure!(status == 0, "TFLite could not {task} (status {status})");
        Ok(())
    };
    // SAFETY: the signatures are those of the pinned wheel. Each handle is checked through its
    // status before it is used, and each buffer is made for the length that is copied.
    unsafe {
        let library = Box::leak(Box::new(Library::new("libLiteRt.so")?));
        let [mut environment, mut model, mut options, mut compiled] = [ptr::null_mut(); 4];
        check(
            c_function!(library, LiteRtCreateEnvironment(c_int, Handle, &mut Handle) -> c_int)(
                0,
                ptr::null_mut(),
                &mut environment,
            ),
            "start",
        )?;
        let read = c_function!(
            library,
            LiteRtCreateModelFromBuffer(*const u8, usize, &mut Handle) -> c_int
        );
        check(read(job.program.as_ptr(), job.program.len(), &mut model), "read the model")?;
        check(
            c_function!(library, LiteRtCreateOptions(&mut Handle) -> c_int)(&mut options),
            "start",
        )?;
        check(
            c_function!(library, LiteRtSetOptionsHardwareAccelerators(Handle, c_int) -> c_int)(
                options, CPU,
            ),
            "start",
        )?;
        let compile = c_function!(library, LiteRtCreateCompiledModel(Handle, Handle, Handle, &mut Handle) -> c_int);
        check(compile(environment, model, options, &mut compiled), "prepare the model's ops")?;

        let create = c_function!(library, LiteRtCreateManagedTensorBuffer(Handle, c_int, &RankedType, usize, &mut Handle) -> c_int);
        let lock =
            c_function!(library, LiteRtLockTensorBuffer(Handle, &mut *mut u8, c_int) -> c_int);
        let unlock = c_function!(library, LiteRtUnlockTensorBuffer(Handle) -> c_int);
        // Host memory stays where it is after it is unlocked.
        let buffer = |element: Element, layout: Layout| -> Result<(Handle, &mut [u8])> {
            let length = shape_of(&layout).iter().product::<u64>() as usize * element.bytes();
            let (mut buffer, mut memory) = (ptr::null_mut(), ptr::null_mut());
            check(
                create(
                    environment,
                    HOST_MEMORY,
                    &RankedType(element.tflite(), layout),
                    length.max(1),
                    &mut buffer,
                ),
                "make a tensor",
            )?;
            check(lock(buffer, &mut memory, READ_WRITE) | unlock(buffer), "reach a tensor")?;
            ptr::write_bytes(memory, 0, length);
            Ok((buffer, std::slice::from_raw_parts_mut(memory, length)))
        };

        let mut inputs = Vec::new();
        for (at, input) in job.inputs.iter().enumerate() {
            ensure!(input.shape.len() <= MOST_RANK, "TFLite takes at most {MOST_RANK} dimensions");
            let mut layout = Layout::default();
            check(
                c_function!(library, LiteRtGetCompiledModelInputTensorLayout(Handle, usize, usize, &mut Layout) -> c_int)(
                    compiled,
                    0,
                    at,
                    &mut layout,
                ),
                "find an input",
            )?;
            if shape_of(&layout) != input.shape {
                layout.rank = input.shape.len() as u32;
                layout
                    .sizes
                    .iter_mut()
                    .zip(&input.shape)
                    .for_each(|(size, &given)| *size = given as i32);
                let resize = c_function!(
                    library,
                    LiteRtCompiledModelResizeInputTensor(
                        Handle,
                        usize,
                        usize,
                        *const i32,
                        usize,
                    ) -> c_int
                );
                check(
                    resize(compiled, 0, at, layout.sizes.as_ptr(), input.shape.len()),
                    "resize an input",
                )?;
            }
            let (handle, memory) = buffer(input.element, layout)?;
            memory.copy_from_slice(&input.data);
            inputs.push(handle);
        }
        let mut layouts = vec![Layout::default(); job.results.len()];
        let lay_out = c_function!(
            library,
            LiteRtGetCompiledModelOutputTensorLayouts(
                Handle,
                usize,
                usize,
                *mut Layout,
                bool,
            ) -> c_int
        );
        check(
            lay_out(compiled, 0, layouts.len(), layouts.as_mut_ptr(), true),
            "work out the shapes of the results",
        )?;
        let outputs: Vec<_> = job
            .results
            .iter()
            .zip(&layouts)
            .map(|(result, &layout)| buffer(result.0, layout))
            .collect::<Result<_>>()?;
        let handles: Vec<Handle> = outputs.iter().map(|output| output.0).collect();
        let run = c_function!(
            library,
            LiteRtRunCompiledModel(
                Handle,
                usize,
                usize,
                *const Handle,
                usize,
                *const Handle,
            ) -> c_int
        );
        check(
            run(compiled, 0, inputs.len(), inputs.as_ptr(), handles.len(), handles.as_ptr()),
            "run the model",
        )?;

        let results = job.results.iter().zip(&layouts).zip(outputs);
        Ok(results
            .map(|((result, layout), (_, data))| Tensor {
                shape: shape_of(layout),
                element: result.0,
                data: data.to_vec(),
            })
            .collect())
    }
}

fn shape_of(layout: &Layout) -> Vec<u64> {
    layout
        .sizes
        .iter()
        .take((layout.rank & 0x7f) as usize)
        .map(|&size| size.max(0) as u64)
        .collect()
}
