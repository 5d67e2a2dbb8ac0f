// IREE's compiler library exports MLIR's C API itself.
#include "glue.h"

extern "C" void ireeCompilerGlobalInitialize();
extern "C" void ireeCompilerRegisterDialects(MlirDialectRegistry);

PASSWALK_API void passwalkRegister(MlirDialectRegistry registry) {
  ireeCompilerGlobalInitialize();
  ireeCompilerRegisterDialects(registry);
}
