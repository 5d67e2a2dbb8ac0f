//! Runs StableHLO on XLA's CPU back end, through TensorFlow's C API and its `XlaCallModule` op.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use anyhow::{Result, bail};
use passwalk::engine::protocol::Program;
use passwalk::numerics::Tensor;

use super::Runner;
use crate::edge::optional::c_function;

type Handle = *mut c_void;
type Name = *const c_char;

/// The first version of the op that takes a module with nothing but its own arguments.
const CALLING_CONVENTION: i64 = 9;

pub fn open(program: &'static Program) -> Result<Runner> {
    // SAFETY: the signatures are those of TensorFlow's stable C API.
    let (status, context) = unsafe {
        let status = c_function!(TF_NewStatus() -> Handle)();
        let options = c_function!(TFE_NewContextOptions() -> Handle)();
        (status, c_function!(TFE_NewContext(Handle, Handle) -> Handle)(options, status))
    };
    check(status)?;
    Ok(Box::new(move |inputs| call(program, context, status, inputs)))
}

fn check(status: Handle) -> Result<()> {
    // SAFETY: as in `open`, which made the status.
    unsafe {
        match c_function!(TF_GetCode(Handle) -> c_int)(status) {
            0 => Ok(()),
            _ => {
                let message = CStr::from_ptr(c_function!(TF_Message(Handle) -> Name)(status));
                bail!("XLA: {}", message.to_string_lossy())
            }
        }
    }
}

/// The context keeps what it has compiled.
fn call(job: &Program, context: Handle, status: Handle, given: &[&Tensor]) -> Result<Vec<Tensor>> {
    let check = || check(status);
    // SAFETY: as in `open`. Each handle comes from the call before and is checked through the
    // status, each length is that of its own slice, and nothing is used after it is deleted.
    unsafe {
        let delete_tensor = c_function!(TF_DeleteTensor(Handle));
        let delete_handle = c_function!(TFE_DeleteTensorHandle(Handle));
        let op = c_function!(TFE_NewOp(Handle, Name, Handle) -> Handle)(
            context,
            c"XlaCallModule".as_ptr(),
            status,
        );
        check()?;

        let data_of = c_function!(TF_TensorData(Handle) -> *mut u8);
        let mut inputs = Vec::new();
        for input in given {
            let allocate =
                c_function!(TF_AllocateTensor(c_int, *const u64, c_int, usize) -> Handle);
            let tensor = allocate(
                input.element.tensorflow(),
                input.shape.as_ptr(),
                input.shape.len() as c_int,
                input.data.len(),
            );
            if !input.data.is_empty() {
                ptr::copy_nonoverlapping(input.data.as_ptr(), data_of(tensor), input.data.len());
            }
            inputs.push(c_function!(TFE_NewTensorHandle(Handle, Handle) -> Handle)(tensor, status));
            delete_tensor(tensor);
            check()?;
        }
        c_function!(TFE_OpAddInputList(Handle, *const Handle, c_int, Handle))(
            op,
            inputs.as_ptr(),
            inputs.len() as c_int,
            status,
        );
        check()?;

        let mut count = job.results.len() as c_int;
        let types: Vec<c_int> =
            job.results.iter().map(|result| result.element.tensorflow()).collect();
        let (no_sizes, no_ranks) = (vec![ptr::null::<i64>(); types.len()], vec![-1; types.len()]);
        c_function!(TFE_OpSetAttrInt(Handle, Name, i64))(
            op,
            c"version".as_ptr(),
            CALLING_CONVENTION,
        );
        c_function!(TFE_OpSetAttrString(Handle, Name, *const u8, usize))(
            op,
            c"module".as_ptr(),
            job.code.as_ptr(),
            job.code.len(),
        );
        c_function!(TFE_OpSetAttrStringList(Handle, Name, &Name, &usize, c_int))(
            op,
            c"platforms".as_ptr(),
            &c"CPU".as_ptr(),
            &3,
            1,
        );
        c_function!(TFE_OpSetAttrTypeList(Handle, Name, *const c_int, c_int))(
            op,
            c"Tout".as_ptr(),
            types.as_ptr(),
            count,
        );
        let set_shapes = c_function!(
            TFE_OpSetAttrShapeList(Handle, Name, *const *const i64, *const c_int, c_int, Handle)
        );
        set_shapes(op, c"Sout".as_ptr(), no_sizes.as_ptr(), no_ranks.as_ptr(), count, status);
        check()?;

        let mut handles = vec![ptr::null_mut(); types.len()];
        c_function!(TFE_Execute(Handle, *mut Handle, &mut c_int, Handle))(
            op,
            handles.as_mut_ptr(),
            &mut count,
            status,
        );
        check()?;
        c_function!(TFE_DeleteOp(Handle))(op);
        inputs.into_iter().for_each(|input| delete_handle(input));
        let mut results = Vec::new();
        for (handle, port) in handles.into_iter().zip(&job.results) {
            let tensor =
                c_function!(TFE_TensorHandleResolve(Handle, Handle) -> Handle)(handle, status);
            check()?;
            let size = c_function!(TF_Dim(Handle, c_int) -> u64);
            let shape = (0..c_function!(TF_NumDims(Handle) -> c_int)(tensor))
                .map(|axis| size(tensor, axis))
                .collect();
            let length = c_function!(TF_TensorByteSize(Handle) -> usize)(tensor);
            let data = if length == 0 {
                Vec::new()
            } else {
                std::slice::from_raw_parts(data_of(tensor), length).to_vec()
            };
            results.push(Tensor { shape, element: port.element, data });
            delete_tensor(tensor);
            delete_handle(handle);
        }
        Ok(results)
    }
}
