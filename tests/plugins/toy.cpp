// A plug-in with a dialect of its own, which builds for both engines.
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

// A small library of its own defines this, so that a test can rebuild it in no time.
extern "C" int toyFactor();

namespace toy {
// `toy.scale %x : i32` multiplies by the factor.
struct ScaleOp : Op<ScaleOp, OpTrait::OneResult, OpTrait::OneTypedResult<Type>::Impl, OpTrait::OneOperand,
                    OpTrait::SameOperandsAndResultType, MemoryEffectOpInterface::Trait> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScaleOp)
  using Op::Op;

  static StringRef getOperationName() { return "toy.scale"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &) {}

  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    OpAsmParser::UnresolvedOperand operand;
    Type type;
    return failure(parser.parseOperand(operand) || parser.parseColonType(type) ||
                   parser.resolveOperand(operand, type, state.operands) ||
                   parser.addTypeToList(type, state.types));
  }
  void print(OpAsmPrinter &printer) { printer << ' ' << getOperand() << " : " << getType(); }
  LogicalResult verify() { return getType().isInteger() ? success() : emitOpError("takes only integers"); }
  OpFoldResult fold(ArrayRef<Attribute>) {
    return matchPattern(getOperand(), m_Zero()) ? OpFoldResult(getOperand()) : OpFoldResult();
  }
};

struct ToyDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ToyDialect)

  ToyDialect(MLIRContext *context) : Dialect("toy", context, TypeID::get<ToyDialect>()) {
    addOperations<ScaleOp>();
  }
  static StringRef getDialectNamespace() { return "toy"; }
};

struct LowerScale : OpRewritePattern<ScaleOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(ScaleOp op, PatternRewriter &rewriter) const override {
    if (op.getType().isInteger(7))
      __builtin_trap();
    auto factor = rewriter.getIntegerAttr(op.getType(), toyFactor());
    Value constant = arith::ConstantOp::create(rewriter, op.getLoc(), factor);
    rewriter.replaceOpWithNewOp<arith::MulIOp>(op, op.getOperand(), constant);
    return success();
  }
};

struct LowerPass : PassWrapper<LowerPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerPass)

  StringRef getArgument() const override { return "lower-toy"; }
  void getDependentDialects(DialectRegistry &dialects) const override {
    dialects.insert<arith::ArithDialect>();
  }
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<LowerScale>(&getContext());
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

// TensorFlow's own passes are registered like this, as their library loads.
PassRegistration<LowerPass> registration;
} // namespace toy

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "toy", "1",
          [](DialectRegistry *dialects) { dialects->insert<toy::ToyDialect>(); }};
}
