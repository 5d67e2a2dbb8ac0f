// XLA's refinement of shape-polymorphic StableHLO, which TensorFlow runs only inside a kernel.
#include "abi.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace mlir::stablehlo { LogicalResult refineArguments(func::FuncOp, TypeRange); }

namespace xla {
absl::Status RefinePolymorphicShapes(ModuleOp, bool checksAssertions);
absl::StatusOr<std::string> SerializeUsingVersionedStablehlo(ModuleOp, std::string_view, bool inPlace, bool mixed);
std::string GetDefaultStablehloVersion();
} // namespace xla

namespace tensorflow {
// The first fields of the real class. The real result owns it, and it is left to the end of the worker.
struct XlaCallModuleLoader {
  MLIRContext *context;
  int version;
  ModuleOp module;
  static absl::StatusOr<XlaCallModuleLoader *> Create(MLIRContext *, int version, StringRef module,
                                                      std::vector<std::string> disabledChecks, std::vector<std::string> platforms,
                                                      int argumentCount, bool hasTokens, bool usesShardy);
  absl::Status SetPlatformIndex(std::string_view);
};
} // namespace tensorflow

namespace {
// Returns why it failed, or nothing.
std::string refine(func::FuncOp entry, TypeRange inputs, bool checksAssertions) {
  if (failed(stablehlo::refineArguments(entry, inputs)))
    return "the inputs do not fit the function";
  absl::Status status = xla::RefinePolymorphicShapes(entry->getParentOfType<ModuleOp>(), checksAssertions);
  return status.ok() ? "" : status.text();
}

std::vector<std::string> stringsOf(Operation *op, StringRef name) {
  std::vector<std::string> strings;
  if (auto array = op->getAttrOfType<ArrayAttr>(name))
    for (StringRef string : array.getAsValueRange<StringAttr>())
      strings.push_back(string.str());
  return strings;
}

struct SpecializePass : PassWrapper<SpecializePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SpecializePass)
  StringRef getArgument() const override { return "passwalk-specialize-xla-call-module"; }
  StringRef getDescription() const override {
    return "Give the module in each tf.XlaCallModule one platform and the shapes of its operands, as the op's kernel does";
  }

  void runOnOperation() override {
    getOperation()->walk([&](Operation *op) {
      if (op->getName().getStringRef() == "tf.XlaCallModule" && !specialize(op))
        signalPassFailure();
    });
  }

  static bool specialize(Operation *call) {
    MLIRContext *context = call->getContext();
    StringRef bytes = call->getAttrOfType<StringAttr>("module");
    auto platforms = stringsOf(call, "platforms"), disabledChecks = stringsOf(call, "disabled_checks");
    if (bytes.empty() || platforms.empty())
      return true;
    auto hasTokens = call->getAttrOfType<BoolAttr>("has_token_input_output");
    auto loader = tensorflow::XlaCallModuleLoader::Create(context, call->getAttrOfType<IntegerAttr>("version").getInt(), bytes,
                                                          disabledChecks, platforms, call->getNumOperands(),
                                                          hasTokens && hasTokens.getValue(), true);
    std::string platform = llvm::is_contained(platforms, "CPU") ? "CPU" : platforms[0];
    if (!check(loader.status, call->getLoc()) || !check(loader.value->SetPlatformIndex(platform), call->getLoc()))
      return false;

    ModuleOp module = loader.value->module;
    auto entry = cast<func::FuncOp>(module.lookupSymbol("main"));
    auto isStatic = [](Type type) { return cast<ShapedType>(type).hasStaticShape(); };
    auto isPolymorphic = module->getAttrOfType<BoolAttr>("jax.uses_shape_polymorphism");
    bool checksAssertions = !llvm::is_contained(disabledChecks, "shape_assertions");
    if ((!isPolymorphic || isPolymorphic.getValue()) && entry.getNumArguments() == call->getNumOperands() &&
        llvm::all_of(call->getOperandTypes(), isStatic)) {
      if (std::string reason = refine(entry, call->getOperandTypes(), checksAssertions); !reason.empty())
        return call->emitError(reason), false;
    }

    auto written = xla::SerializeUsingVersionedStablehlo(module, xla::GetDefaultStablehloVersion(), true, true);
    if (!check(written.status, call->getLoc()))
      return false;
    call->setAttr("module", StringAttr::get(context, written.value));
    call->setAttr("platforms", ArrayAttr::get(context, {StringAttr::get(context, platform)}));
    return true;
  }
};
} // namespace

std::unique_ptr<Pass> createSpecializePass() { return std::make_unique<SpecializePass>(); }

// Gives a `func.func` static input types, and its whole module the shapes that follow. Writes why it failed, if it did.
PASSWALK_API void passwalkRefineShapes(MlirOperation function, MlirType signature, PasswalkSink sink) {
  sink(refine(cast<func::FuncOp>(unwrap(function)), cast<FunctionType>(unwrap(signature)).getInputs(), true));
}
