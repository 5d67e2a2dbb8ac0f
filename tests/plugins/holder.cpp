// A plug-in for mlir-opt: a pass that prints, and a pipeline with an adaptor like IREE's.
#include <cstdlib>

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace {
struct Talk : PassWrapper<Talk, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Talk)
  StringRef getArgument() const final { return "talk"; }
  StringRef getDescription() const final { return "Names each function, and aborts at @boom"; }
  void runOnOperation() override {
    StringRef name = getOperation().getName();
    llvm::errs() << "err " << name << "\n";
    llvm::outs() << "out " << name << "\n";
    if (name == "boom") std::abort();
  }
};

// It is not registered, and does not print the passes that it holds.
struct Holder : PassWrapper<Holder, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Holder)
  StringRef getArgument() const final { return "holder"; }
  void runOnOperation() override {
    OpPassManager inner(func::FuncOp::getOperationName());
    inner.addPass(createCSEPass());
    inner.addPass(createCanonicalizerPass());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(runPipeline(inner, function))) return signalPassFailure();
  }
};

void registerPasses() {
  PassRegistration<Talk>();
  PassPipelineRegistration<>("held", "Has an adaptor", [](OpPassManager &manager) {
    manager.addPass(std::make_unique<Holder>());
    manager.addPass(createSymbolDCEPass());
  });
}
}  // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Holder", "0", registerPasses};
}
