// Two of TensorFlow's passes as one step, because the module may be invalid between them.
#include "abi.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace {
// The first pass gives a stacked list its size, but leaves the type of a function that returns it.
void addPasses(OpPassManager &passes) {
  (void)parsePassPipeline("tf-tensor-list-ops-decomposition,tf-shape-inference", passes);
}

struct ListsPass : PassWrapper<ListsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ListsPass)
  StringRef getArgument() const override { return "passwalk-lists-to-tensors"; }
  StringRef getDescription() const override {
    return "Run tf-tensor-list-ops-decomposition and tf-shape-inference, and verify only after both";
  }

  void getDependentDialects(DialectRegistry &dialects) const override {
    OpPassManager passes("builtin.module");
    addPasses(passes);
    passes.getDependentDialects(dialects);
  }

  void runOnOperation() override {
    PassManager passes(&getContext(), "builtin.module");
    passes.enableVerifier(false);
    addPasses(passes);
    if (failed(passes.run(getOperation())))
      signalPassFailure();
  }
};
} // namespace

std::unique_ptr<Pass> createListsPass() { return std::make_unique<ListsPass>(); }
