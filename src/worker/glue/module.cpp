// Parses, runs and prints a module as the *-opt tools do. Shared by every engine.
#include "glue.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Support/ToolUtilities.h"
#include "mlir/Tools/ParseUtilities.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

// Holds the resources that no dialect claims, so that they are printed again.
using PasswalkResources = FallbackAsmResourceMap;

struct PasswalkPrintFlags {
  bool generic, locations, prettyLocations, localScope, skipRegions, valueUsers, uniqueIds,
      namesFromLocations, verified;
  // -2 leaves a limit as MLIR has it.
  int64_t elideElementsAbove, elideResourcesAbove, hexAbove;
};

// One run of a *-opt tool. The passes are `pipeline`, or else a name and its options for each flag.
struct PasswalkOptJob {
  MlirStringRef name, text, caseMarker, pipeline;
  const MlirStringRef (*flags)[2];
  size_t flagCount;
  SourceMgrDiagnosticVerifierHandler::Level expectations;
  bool allowUnregistered, implicitModule, verifier, threads, printsModule;
  PasswalkPrintFlags print;
};

// Lets the worker name large constants, and tells it the line of each op.
struct PasswalkPrintObserver {
  bool (*nameConstant)(MlirAttribute, uint64_t *digest, void *state);
  void (*placeOp)(MlirOperation, uint32_t line, void *state);
  void *state;
  // How many ops to expect. Zero if their lines are not wanted.
  size_t opCount;
};

// The bytes are null unless the constant is stored as plain bytes.
// They live as long as the context, unless they are mutable.
struct PasswalkConstantData {
  MlirStringRef bytes;
  bool isResource, isMutable;
};

namespace {
// Immutable data loses its deleter, so that it outlives a pass that replaces the blob.
PasswalkConstantData dataOf(AsmResourceBlob *blob) {
  if (!blob)
    return {{nullptr, 0}, true, false};
  if (!blob->isMutable() && blob->getDeleter())
    new AsmResourceBlob::DeleterFn(std::exchange(blob->getDeleter(), nullptr));
  return {{blob->getData().data(), blob->getData().size()}, true, blob->isMutable()};
}

using BlobEntry = DialectResourceBlobManager::BlobEntry;

void forEachBlobEntry(MlirContext context, function_ref<void(BlobEntry &)> visit) {
  for (Dialect *dialect : unwrap(context)->getLoadedDialects())
    if (auto *owner = dialect->getRegisteredInterface<ResourceBlobManagerDialectInterface>())
      owner->getBlobManager().getBlobMap([&](const llvm::StringMap<BlobEntry> &entries) {
        for (auto &entry : entries)
          visit(const_cast<BlobEntry &>(entry.second));
      });
}

// Set only while the worker's one thread is in passwalkPrint.
const PasswalkPrintObserver *activeObserver = nullptr;

struct ConstantAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &name) const override {
    uint64_t digest;
    if (!activeObserver || !isa<ElementsAttr>(attribute) ||
        !activeObserver->nameConstant(wrap(attribute), &digest, activeObserver->state))
      return AliasResult::NoAlias;
    name << "passwalk_constant_" << digest << "_";
    return AliasResult::FinalAlias;
  }
};

// The printer asks every loaded dialect for aliases. This one has no ops, so no pass sees it.
struct AliasDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AliasDialect)

  explicit AliasDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<AliasDialect>()) {
    addInterfaces<ConstantAliases>();
  }
  static constexpr StringLiteral getDialectNamespace() { return "passwalk"; }
};
} // namespace

PASSWALK_API void passwalkTraceCrashes() { llvm::sys::PrintStackTraceOnErrorSignal("", true); }

PASSWALK_API void passwalkFlushOutput() {
  llvm::outs().flush();
  fflush(nullptr);
}

PASSWALK_API PasswalkResources *passwalkResourcesCreate() { return new PasswalkResources(); }

PASSWALK_API MlirOperation passwalkParse(MlirContext context, PasswalkResources *resources,
                                         MlirStringRef name, MlirStringRef bytes,
                                         bool implicitModule) {
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(bytes), unwrap(name)), {});
  ParserConfig config(unwrap(context), true, resources);
  config.attachResourceParser("mlir_reproducer", [](AsmParsedResourceEntry &) { return success(); });
  return wrap(parseSourceFileForTool(sources, config, implicitModule).release());
}

PASSWALK_API void passwalkPrint(MlirOperation root, PasswalkResources *resources,
                                const PasswalkPrintFlags *wanted,
                                const PasswalkPrintObserver *observer, PasswalkSink sink) {
  OpPrintingFlags flags;
  flags.printGenericOpForm(wanted->generic)
      .enableDebugInfo(wanted->locations, wanted->prettyLocations)
      .useLocalScope(wanted->localScope)
      .skipRegions(wanted->skipRegions)
      .printValueUsers(wanted->valueUsers)
      .printUniqueSSAIDs(wanted->uniqueIds)
      .printNameLocAsPrefix(wanted->namesFromLocations)
      .assumeVerified(wanted->verified);
  if (wanted->elideElementsAbove >= 0)
    flags.elideLargeElementsAttrs(wanted->elideElementsAbove);
  if (wanted->elideResourcesAbove >= 0)
    flags.elideLargeResourceString(wanted->elideResourcesAbove);
  if (wanted->hexAbove >= -1)
    flags.printLargeElementsAttrWithHex(wanted->hexAbove);

  if (observer)
    unwrap(root)->getContext()->getOrLoadDialect<AliasDialect>();
  activeObserver = observer;
  size_t opCount = observer ? observer->opCount : 0;
  AsmState::LocationMap lines(opCount);
  AsmState state(unwrap(root), flags, opCount ? &lines : nullptr, resources);
  detail::CallbackOstream stream(sink.write, sink.state);
  stream.SetBufferSize(1 << 16);
  unwrap(root)->print(stream, state);
  stream.flush();
  activeObserver = nullptr;
  for (auto &[op, position] : lines)
    observer->placeOp(wrap(op), position.first - 1, observer->state);
}

static const PassRegistryEntry *registryEntry(MlirStringRef name) {
  const PassRegistryEntry *pipeline = PassPipelineInfo::lookup(unwrap(name));
  return pipeline ? pipeline : PassInfo::lookup(unwrap(name));
}

PASSWALK_API bool passwalkHasPass(MlirStringRef name) { return registryEntry(name); }

static bool runCase(const PasswalkOptJob &job, const std::shared_ptr<llvm::SourceMgr> &sources,
                    MLIRContext &context, MLIRContext &threadOwner) {
  PasswalkResources resources;
  OwningOpRef<Operation *> root =
      parseSourceFileForTool(sources, ParserConfig(&context, true, &resources), job.implicitModule);
  if (!root)
    return false;
  if (job.threads)
    context.setThreadPool(threadOwner.getThreadPool());
  PassManager manager(root.get()->getName(), PassManager::Nesting::Implicit);
  manager.enableVerifier(job.verifier);
  auto report = [&](const Twine &message) { return emitError(UnknownLoc::get(&context)) << message, failure(); };
  if (job.pipeline.length) {
    std::string error;
    llvm::raw_string_ostream errors(error);
    FailureOr<OpPassManager> parsed = parsePassPipeline(unwrap(job.pipeline), errors);
    if (failed(parsed))
      return succeeded(report(error));
    static_cast<OpPassManager &>(manager) = std::move(*parsed);
  }
  for (auto &[name, options] : ArrayRef(job.flags, job.flagCount))
    if (failed(registryEntry(name)->addToPipeline(manager, unwrap(options), report)))
      return succeeded(report("failed to add `" + unwrap(name) + "` with options `" + unwrap(options) + "`"));
  if (failed(manager.run(*root)))
    return false;
  if (!job.printsModule)
    return true;
  auto write = [](MlirStringRef text, void *) { llvm::outs() << unwrap(text); };
  passwalkPrint(wrap(*root), &resources, &job.print, nullptr, {write, nullptr});
  llvm::outs() << "\n";
  return true;
}

// Stands in for MlirOptMain, which TensorFlow's libraries lack, with MLIR's own splitter and handlers.
// Every flag must name a registered pass.
PASSWALK_API bool passwalkRunOpt(MlirDialectRegistry registry, const PasswalkOptJob *job) {
  // With `2>&1`, the size of a pipe's buffer decides the order of the two streams.
  llvm::outs().SetBufferSize(4096);
  auto text = llvm::MemoryBuffer::getMemBufferCopy(unwrap(job->text), unwrap(job->name));
  auto whole = [&] { return llvm::MemoryBuffer::getMemBuffer(text->getMemBufferRef(), false); };
  MLIRContext threadOwner;
  llvm::SourceMgr annotated;
  annotated.AddNewSourceBuffer(whole(), {});
  std::optional<SourceMgrDiagnosticVerifierHandler> expected;
  if (job->expectations != SourceMgrDiagnosticVerifierHandler::Level::None)
    expected.emplace(annotated, &threadOwner, job->expectations);

  auto run = [&](std::unique_ptr<llvm::MemoryBuffer> part, const llvm::MemoryBufferRef &, raw_ostream &) {
    auto sources = std::make_shared<llvm::SourceMgr>();
    sources->AddNewSourceBuffer(whole(), {});
    sources->AddNewSourceBuffer(std::move(part), {});
    MLIRContext context(*unwrap(registry), MLIRContext::Threading::DISABLED);
    context.allowUnregisteredDialects(job->allowUnregistered);
    context.printOpOnDiagnostic(!expected);
    std::optional<SourceMgrDiagnosticHandler> printer;
    if (expected)
      expected->registerInContext(&context);
    else
      printer.emplace(*sources, &context);
    return success(runCase(*job, sources, context, threadOwner) || expected);
  };
  StringRef outputMarker = job->printsModule ? kDefaultSplitMarker : "";
  bool hasRun = succeeded(splitAndProcessBuffer(whole(), run, llvm::outs(), unwrap(job->caseMarker), outputMarker));
  return (!expected || succeeded(expected->verify())) && hasRun;
}

PASSWALK_API bool passwalkWriteBytecode(MlirOperation root, PasswalkResources *resources,
                                        PasswalkSink sink) {
  detail::CallbackOstream stream(sink.write, sink.state);
  return succeeded(writeBytecodeToFile(unwrap(root), stream, BytecodeWriterConfig(*resources)));
}

PASSWALK_API MlirOperation passwalkPreviousOp(MlirOperation op) { return wrap(unwrap(op)->getPrevNode()); }

// The C API would build a dictionary of the op's properties, and keep it for ever.
PASSWALK_API void passwalkHashAttributes(MlirOperation op, uint64_t *hashes) {
  hashes[0] = reinterpret_cast<uintptr_t>(unwrap(op)->getRawDictionaryAttrs().getAsOpaquePointer());
  hashes[1] = unwrap(op)->hashProperties();
}

// MLIR can take an argument out of a block only by freeing it.
PASSWALK_API void passwalkMoveArgument(MlirBlock from, uint32_t index, MlirBlock to) {
  auto &arguments = unwrap(from)->arguments;
  BlockArgument moved = arguments[index];
  arguments.erase(arguments.begin() + index);
  for (; index < arguments.size(); ++index)
    arguments[index].setArgNumber(index);
  moved.getImpl()->owner = unwrap(to);
  moved.setArgNumber(unwrap(to)->getNumArguments());
  unwrap(to)->arguments.push_back(moved);
}

PASSWALK_API void passwalkFreezeBlobs(MlirContext context) {
  forEachBlobEntry(context, [](BlobEntry &entry) {
    if (AsmResourceBlob *blob = entry.getBlob())
      blob->dataIsMutable = false;
  });
}

PASSWALK_API void passwalkVisitBlobs(MlirContext context,
                                     void (*receive)(uintptr_t key, MlirStringRef, bool isMutable, void *),
                                     void *state) {
  forEachBlobEntry(context, [&](BlobEntry &entry) {
    PasswalkConstantData data = dataOf(entry.getBlob());
    receive(reinterpret_cast<uintptr_t>(&entry), data.bytes, data.isMutable, state);
  });
}

PASSWALK_API PasswalkConstantData passwalkConstantData(MlirAttribute attribute) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute)))
    return dataOf(resource.getRawHandle().getBlob());
  ArrayRef<char> bytes;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute)))
    bytes = dense.getRawData();
  return {{bytes.data(), bytes.size()}, false, false};
}

// How many elements the printer counts when it decides whether to elide.
PASSWALK_API int64_t passwalkConstantLength(MlirAttribute attribute) {
  auto elements = cast<ElementsAttr>(unwrap(attribute));
  if (auto sparse = dyn_cast<SparseElementsAttr>(elements))
    return std::max(sparse.getIndices().getNumElements(), sparse.getValues().getNumElements());
  return isa<SplatElementsAttr>(elements) ? 1 : elements.getNumElements();
}

// Prints every element as a number. The C API would print hexadecimal, or a resource's name.
PASSWALK_API void passwalkConstantPrint(MlirAttribute attribute, PasswalkSink sink) {
  Attribute constant = unwrap(attribute);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant)) {
    ShapedType type = resource.getType();
    ArrayRef<char> data = resource.getData();
    bool isSplat;
    if (!type.getElementType().isIntOrFloat() || !DenseElementsAttr::isValidRawBuffer(type, data, isSplat))
      type = RankedTensorType::get(data.size(), IntegerType::get(type.getContext(), 8));
    constant = DenseElementsAttr::getFromRawBuffer(type, data);
  }
  AsmState state(constant.getContext(), OpPrintingFlags().printLargeElementsAttrWithHex(-1));
  detail::CallbackOstream stream(sink.write, sink.state);
  constant.print(stream, state);
}
