// A first pass: it turns a multiplication and the addition that uses it into one math.fma.
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace {
// A pattern is tried on each op of one kind. It either rewrites the op, or says why not.
struct FuseProduct : OpRewritePattern<arith::AddFOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(arith::AddFOp sum, PatternRewriter &rewriter) const override {
    auto product = sum.getLhs().getDefiningOp<arith::MulFOp>();
    if (!product)
      return rewriter.notifyMatchFailure(sum, "the left operand is not a product");
    if (!product->hasOneUse())
      return rewriter.notifyMatchFailure(sum, "the product has another use");
    rewriter.replaceOpWithNewOp<math::FmaOp>(sum, product.getLhs(), product.getRhs(), sum.getRhs());
    return success();
  }
};

// The pass gives its patterns to a driver, which applies them until none matches.
struct FusePass : PassWrapper<FusePass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FusePass)

  StringRef getArgument() const override { return "fuse-multiply-add"; }
  StringRef getDescription() const override { return "Turn a * b + c into math.fma"; }

  // A pass must name each dialect that it makes ops of.
  void getDependentDialects(DialectRegistry &dialects) const override {
    dialects.insert<math::MathDialect>();
  }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<FuseProduct>(&getContext());
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace

// passwalk and mlir-opt look for this function when they load the library.
extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fuse", "1", [] { PassRegistration<FusePass>(); }};
}
