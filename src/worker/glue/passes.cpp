// Lists passes, and takes pipelines apart. Shared by every engine.
#include "glue.h"

#include "mlir/CAPI/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace {
// The layout of MLIR 22's OpToOpPassAdaptor, whose header is not installed: a Pass, then the
// nested managers. Every engine is pinned to that version.
struct AdaptorLayout : OperationPass<> {
  SmallVector<OpPassManager, 1> managers;
};

// MLIR reads wild memory when it prints an enum whose value has no name, as the default of
// llvm-use-default-visibility has none. LLVM can tell, but only by writing to standard output.
bool hasPrintableValue(const llvm::cl::Option &option) {
  llvm::raw_ostream &out = llvm::outs();
  out.SetBufferSize(1 << 16);
  option.printOptionValue(option.getOptionWidth(), true);
  StringRef written(out.OutBufStart, out.GetNumBytesInBuffer());
  out.OutBufCur = out.OutBufStart;
  return !written.contains("*unknown option value*");
}
} // namespace

void passwalkHandOver(OpPassManager &manager, const std::string &nesting, PasswalkPassReceiver receive,
                      void *state) {
  for (auto at = manager.begin(); at != manager.end(); ++at) {
    if (at->getName() != "mlir::detail::OpToOpPassAdaptor") {
      receive(wrap(at.wrapped()->release()), wrap(StringRef(nesting)), state);
      continue;
    }
    for (OpPassManager &nested : static_cast<AdaptorLayout &>(*at).managers)
      passwalkHandOver(nested, nesting + nested.getOpAnchorName().str() + " ", receive, state);
  }
}

// Writes the pass section of `--help` to standard output. MLIR has no other way to list pipelines.
PASSWALK_API void passwalkPrintPassHelp() {
  static PassPipelineCLParser parser("passwalk-passes", "");
  // The list of passes is the first member of the parser's private part. LLVM's own table of options
  // has another type in IREE's build.
  auto *option = reinterpret_cast<llvm::cl::Option *>(parser.impl.get());
  option->printOptionInfo(option->getOptionWidth());
}

// `create` must make a new pass each time.
PASSWALK_API void passwalkRegisterPass(MlirPass (*create)(void *state), void *state) {
  registerPass([=] { return std::unique_ptr<Pass>(unwrap(create(state))); });
}

PASSWALK_API bool passwalkIsPipeline(MlirStringRef name) {
  return PassPipelineInfo::lookup(unwrap(name));
}

// Builds a registered pass or pipeline for ops named `anchor`.
PASSWALK_API bool passwalkBuildPasses(MlirStringRef anchor, MlirStringRef name,
                                      MlirStringRef options, PasswalkPassReceiver receive,
                                      void *state, PasswalkSink errors) {
  const PassRegistryEntry *entry = PassPipelineInfo::lookup(unwrap(name));
  if (!entry)
    entry = PassInfo::lookup(unwrap(name));
  OpPassManager manager(unwrap(anchor), OpPassManager::Nesting::Implicit);
  auto report = [&](const Twine &message) { return errors(message.str()), failure(); };
  if (!entry || failed(entry->addToPipeline(manager, unwrap(options), report)))
    return false;
  passwalkHandOver(manager, "", receive, state);
  return true;
}

PASSWALK_API void passwalkPassDestroy(MlirPass pass) { delete unwrap(pass); }

PASSWALK_API void passwalkPassPrint(MlirPass pass, PasswalkSink sink) {
  detail::CallbackOstream stream(sink.write, sink.state);
  StringRef name = unwrap(pass)->getArgument();
  stream << (name.empty() ? unwrap(pass)->getName() : name) << "{";
  for (auto *option : unwrap(pass)->passOptions.options) {
    if (hasPrintableValue(*option->getOption()))
      option->print(stream << " ");
  }
  stream << "}";
}

PASSWALK_API bool passwalkPassRunsOnModules(MlirPass pass, MlirContext context) {
  return unwrap(pass)->canScheduleOn(*RegisteredOperationName::lookup("builtin.module", unwrap(context)));
}

PASSWALK_API void passwalkPassAddDialects(MlirPass pass, MlirDialectRegistry registry) {
  unwrap(pass)->getDependentDialects(*unwrap(registry));
}

// Loads the registry's dialects as PassManager::run does, and writes a name and a space for each.
PASSWALK_API void passwalkLoadDialects(MlirContext context, MlirDialectRegistry registry,
                                       PasswalkSink names) {
  unwrap(context)->appendDialectRegistry(*unwrap(registry));
  for (StringRef name : unwrap(registry)->getDialectNames()) {
    unwrap(context)->getOrLoadDialect(name);
    names(name);
    names(" ");
  }
}
