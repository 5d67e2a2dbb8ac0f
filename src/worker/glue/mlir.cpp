// The built-in engine: what mlir-opt registers, without its test dialect and test passes.
#include "glue.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

PASSWALK_API void passwalkRegister(MlirDialectRegistry registry) {
  mlir::registerAllPasses();
  mlir::registerAllDialects(*unwrap(registry));
  mlir::registerAllExtensions(*unwrap(registry));
  mlir::registerAllGPUToLLVMIRTranslations(*unwrap(registry));
}
