// Reports what happens inside a pass. Shared by every engine.
//
// MLIR's action handler names each pattern that is tried, but it is not told whether the pattern
// matched, and it sees no folds. So this stands in for one virtual function of each pattern and of
// each kind of op. Both are the third entry of their table, after the two destructors, by the
// Itanium ABI and MLIR 22's headers. Only a single-threaded worker that is about to exit does this.
#include "glue.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "llvm/Support/Signals.h"

#include <dlfcn.h>

using namespace mlir;

// This mirrors `EventKind` in `edge/tracing.rs`.
enum class Event : uint32_t {
  ActionBegan, ActionEnded, AttemptBegan, Matched, Mismatched, AttemptEnded,
  Inserted, Modified, Reason, FoldBegan, Folded, FoldedInPlace, NotFolded, Crashed,
};
using Observer = void (*)(Event, MlirOperation, MlirStringRef);

namespace {
constexpr size_t slot = 2;
// The virtual functions of OperationName::Impl, and the two words that come before them.
constexpr size_t opSlots = 23, header = 2;

Observer observer;

void report(Event event, Operation *op = nullptr, StringRef text = "") {
  observer(event, wrap(op), wrap(text));
}

void **&tableOf(const void *object) { return *static_cast<void ***>(const_cast<void *>(object)); }

struct Eavesdropper : RewriterBase::ForwardingListener {
  using ForwardingListener::ForwardingListener;

  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint previous) override {
    report(previous.isSet() ? Event::Modified : Event::Inserted, op);
    ForwardingListener::notifyOperationInserted(op, previous);
  }
  void notifyOperationModified(Operation *op) override {
    report(Event::Modified, op);
    ForwardingListener::notifyOperationModified(op);
  }
  void notifyMatchFailure(Location location, function_ref<void(Diagnostic &)> explain) override {
    Diagnostic reason(location, DiagnosticSeverity::Remark);
    explain(reason);
    report(Event::Reason, nullptr, reason.str());
  }
};

// The table of the pattern that is about to be called.
void **patternTable;

LogicalResult matchAndRewrite(const RewritePattern *pattern, Operation *op, PatternRewriter &rewriter) {
  tableOf(pattern) = patternTable;
  OpBuilder::Listener *driver = rewriter.getListener();
  Eavesdropper eavesdropper(driver);
  rewriter.setListener(&eavesdropper);
  LogicalResult result = pattern->matchAndRewrite(op, rewriter);
  rewriter.setListener(driver);
  report(succeeded(result) ? Event::Matched : Event::Mismatched);
  return result;
}

LogicalResult fold(OperationName::Impl *kind, Operation *op, ArrayRef<Attribute> operands,
                   SmallVectorImpl<OpFoldResult> &results) {
  report(Event::FoldBegan, op);
  LogicalResult result = reinterpret_cast<decltype(&fold)>(tableOf(kind)[opSlots])(kind, op, operands, results);
  report(failed(result) ? Event::NotFolded : results.empty() ? Event::FoldedInPlace : Event::Folded);
  return result;
}

// A pattern written in PDL has no table, so the word before it points into no library.
bool isNative(const RewritePattern *pattern) {
  static DenseMap<void *, bool> known;
  Dl_info library;
  auto [entry, isNew] = known.try_emplace(tableOf(pattern));
  if (isNew)
    entry->second = dladdr(tableOf(pattern), &library);
  return entry->second;
}

void handle(function_ref<void()> act, const tracing::Action &action) {
  Operation *op = nullptr;
  for (IRUnit unit : action.getContextIRUnits().take_front())
    op = isa<Region *>(unit) ? cast<Region *>(unit)->getParentOp() : dyn_cast<Operation *>(unit);
  if (action.getTag() != ApplyPatternAction::tag) {
    report(Event::ActionBegan, op, action.getTag());
    act();
    return report(Event::ActionEnded);
  }
  static void *standIn[slot + 1] = {nullptr, nullptr, reinterpret_cast<void *>(matchAndRewrite)};
  const Pattern &pattern = static_cast<const ApplyPatternAction &>(action).pattern;
  auto *native = static_cast<const RewritePattern *>(&pattern);
  bool isWatched = isNative(native);
  report(Event::AttemptBegan, op, pattern.getDebugName());
  if (isWatched)
    patternTable = std::exchange(tableOf(native), standIn);
  act();
  // PDL's action begins only once its pattern has matched.
  if (!isWatched)
    report(Event::Matched);
  report(Event::AttemptEnded);
}
} // namespace

PASSWALK_API void passwalkTrace(MlirContext context, Observer chosen) {
  observer = chosen;
  unwrap(context)->registerActionHandler(handle);
  for (RegisteredOperationName name : unwrap(context)->getRegisteredOperations()) {
    void **&table = tableOf(name.getImpl());
    void **copy = new void *[header + opSlots + 1] + header;
    std::copy(table - header, table + opSlots, copy - header);
    copy[opSlots] = std::exchange(copy[slot], reinterpret_cast<void *>(fold));
    table = copy;
  }
  llvm::sys::AddSignalHandler([](void *) { report(Event::Crashed); }, nullptr);
}
