// TensorFlow's importers and exporters.
#include "abi.h"

#include "mlir/Parser/Parser.h"

#include <dlfcn.h>

using namespace mlir;
using google::protobuf::Message;
using google::protobuf::MessageLite;
using google::protobuf::TextFormat;
using Imported = absl::StatusOr<OwningOpRef<ModuleOp>>;
using Tags = std::unordered_set<std::string>;

namespace tensorflow {
struct GraphdefToMlirOptions {
  std::string debugInfoFile, xlaDevice;
  bool prune, legacyInputs, asFunction, upgradeLegacy, inferShapes, useOutputShapes, softPlacement, keepNames;
};
struct MLIRImportOptions {
  bool upgradeLegacy = true, useOutputShapes = true, defaultAttributes = true, liftVariables = true;
  bool variableSwitches[3] = {};
};
struct SavedModelBundle { ~SavedModelBundle(); };
class GraphDef;
class OpRegistryInterface;
struct OpRegistry { static OpRegistryInterface *Global(); };
struct Graph { void ToGraphDef(GraphDef *, bool withLibrary, bool withDebugInfo) const; };

Imported GraphdefToMlirTranslateFunction(StringRef graph, std::string_view inputs, std::string_view types,
                                         std::string_view shapes, std::string_view outputs,
                                         std::string_view targets, const GraphdefToMlirOptions &, MLIRContext *);
Imported SavedModelObjectGraphToMlirImport(std::string_view, const Tags &, absl::Span<std::string>,
                                           MLIRContext *, bool useOutputShapes, bool asResources);
Imported SavedModelSignatureDefsToMlirImport(std::string_view, const Tags &, absl::Span<std::string>, MLIRContext *,
                                             MLIRImportOptions, std::unique_ptr<SavedModelBundle> *);
Imported SavedModelSignatureDefsToMlirImportLite(std::string_view, const Tags &, absl::Span<std::string>, MLIRContext *,
                                                 MLIRImportOptions);
} // namespace tensorflow

namespace tflite {
// Larger than the real one, which only TensorFlow's own constructor fills.
struct alignas(16) FlatbufferExportOptions { char opaque[1024]; };
OwningOpRef<ModuleOp> FlatBufferToMlir(std::string_view, MLIRContext *, Location, bool, const std::vector<std::string> &,
                                       const std::vector<std::string> &, bool, bool);
bool MlirToFlatBufferTranslateFunction(ModuleOp, const FlatbufferExportOptions &, std::string *, bool);
} // namespace tflite

namespace xla {
class HloProto;
struct HloModule { std::string ToString() const; };
absl::Status UpgradeVersionedStablehlo(ModuleOp);
absl::Status ConvertStablehloToHloProto(ModuleOp, HloProto *);
// The real result owns the module, which is left to the end of the worker.
absl::StatusOr<HloModule *> ConvertStablehloToHlo(ModuleOp);
absl::StatusOr<std::string> SerializeUsingVersionedStablehlo(ModuleOp, std::string_view, bool inPlace, bool mixed);
std::string GetDefaultStablehloVersion();
} // namespace xla

// These are named by their symbols: no C++ declaration gives them without TensorFlow's headers.
void constructExportOptions(tflite::FlatbufferExportOptions *) asm("_ZN6tflite23FlatbufferExportOptionsC2Ev");
void constructFunctionLibrary(void *, const tensorflow::OpRegistryInterface *, const MessageLite *graph)
    asm("_ZN10tensorflow25FunctionLibraryDefinitionC1EPKNS_19OpRegistryInterfaceERKNS_8GraphDefE");
absl::Status convertToGraph(ModuleOp, const std::array<bool, 2> &config, tensorflow::Graph **, void *library, void *controlNodes)
    asm("_ZN10tensorflow6tf2xla2v224ConvertTfExecutorToGraphEN4mlir8ModuleOpERKNS_17GraphExportConfigEPSt10unique_ptrINS_5GraphESt14default_deleteIS8_EEPNS_25FunctionLibraryDefinitionEPN4absl12lts_2025081413flat_hash_setIPNS_4NodeENSG_18container_internal6HashEqISJ_vE4HashENSM_2EqESaISJ_EEE");

MessageLite *newMessage(StringRef type) {
  auto [package, name] = type.rsplit('.');
  std::string symbol = "_ZN", instance = ("_" + name + "_default_instance_").str();
  for (StringRef part : llvm::split(package, '.'))
    symbol += std::to_string(part.size()) + part.str();
  symbol += std::to_string(instance.size()) + instance + "E";
  return static_cast<const MessageLite *>(dlsym(RTLD_DEFAULT, symbol.c_str()))->New(nullptr);
}

namespace {
std::string_view view(MlirStringRef text) { return {text.data, text.length}; }

bool check(const absl::Status &status, Location where) {
  if (!status.ok())
    emitError(where, status.text());
  return status.ok();
}

MlirOperation release(Imported &&imported, MlirContext context) {
  bool ok = check(imported.status, UnknownLoc::get(unwrap(context)));
  return wrap(ok ? imported.value.release().getOperation() : nullptr);
}

bool write(const MessageLite &message, PasswalkSink sink) {
  std::string bytes;
  return message.SerializeToString(&bytes) && (sink(bytes), true);
}
} // namespace

// Each importer returns null after a diagnostic. This one takes the graph; its inputs, their shapes
// and its outputs, as tf-mlir-translate does; and "pruned", "function", "raw" or nothing.
PASSWALK_API MlirOperation passwalkImportGraph(MlirContext context, const MlirStringRef *arguments) {
  tensorflow::GraphdefToMlirOptions options{};
  options.prune = view(arguments[4]) == "pruned";
  options.asFunction = view(arguments[4]) == "function";
  options.legacyInputs = options.upgradeLegacy = options.useOutputShapes = !options.asFunction && view(arguments[4]) != "raw";
  return release(tensorflow::GraphdefToMlirTranslateFunction(unwrap(arguments[0]), view(arguments[1]), "", view(arguments[2]),
                                                             view(arguments[3]), "", options, unwrap(context)), context);
}

// The folder; the tags; a signature, or nothing for the whole object graph; and "raw" or nothing.
PASSWALK_API MlirOperation passwalkImportSavedModel(MlirContext context, const MlirStringRef *arguments) {
  Tags tags;
  for (StringRef tag : llvm::split(unwrap(arguments[1]), ','))
    tags.insert(tag.str());
  std::string signature = unwrap(arguments[2]).str();
  if (signature.empty())
    return release(tensorflow::SavedModelObjectGraphToMlirImport(view(arguments[0]), tags, {}, unwrap(context), true, false), context);
  if (view(arguments[3]) == "raw")
    return release(tensorflow::SavedModelSignatureDefsToMlirImportLite(view(arguments[0]), tags, {&signature, 1}, unwrap(context), {}), context);
  return release(tensorflow::SavedModelSignatureDefsToMlirImport(view(arguments[0]), tags, {&signature, 1}, unwrap(context), {}, nullptr), context);
}

// The file, and its name.
PASSWALK_API MlirOperation passwalkImportTflite(MlirContext context, const MlirStringRef *arguments) {
  Location where = FileLineColLoc::get(unwrap(context), unwrap(arguments[1]), 0, 0);
  return wrap(tflite::FlatBufferToMlir(view(arguments[0]), unwrap(context), where, false, {}, {}, false, false).release().getOperation());
}

PASSWALK_API MlirOperation passwalkImportPortable(MlirContext context, const MlirStringRef *arguments) {
  auto module = parseSourceString<ModuleOp>(unwrap(arguments[0]), unwrap(context), unwrap(arguments[1]));
  bool ok = module && check(xla::UpgradeVersionedStablehlo(*module), module->getLoc());
  return wrap(ok ? module.release().getOperation() : nullptr);
}

// May change the module. `version` is StableHLO's, and empty for XLA's default.
PASSWALK_API bool passwalkSerialize(MlirOperation root, MlirStringRef formatName, MlirStringRef version, PasswalkSink sink) {
  auto module = cast<ModuleOp>(unwrap(root));
  StringRef format = unwrap(formatName);
  if (format == "tflite") {
    tflite::FlatbufferExportOptions options{};
    constructExportOptions(&options);
    std::string bytes;
    return tflite::MlirToFlatBufferTranslateFunction(module, options, &bytes, false) && (sink(bytes), true);
  }
  if (format == "stablehlo") {
    std::string target = version.length ? unwrap(version).str() : xla::GetDefaultStablehloVersion();
    auto bytes = xla::SerializeUsingVersionedStablehlo(module, target, true, false);
    return check(bytes.status, module.getLoc()) && (sink(bytes.value), true);
  }
  if (format == "hlo") {
    MessageLite *proto = newMessage("xla.HloProto");
    return check(xla::ConvertStablehloToHloProto(module, reinterpret_cast<xla::HloProto *>(proto)), module.getLoc()) && write(*proto, sink);
  }
  if (format == "hlo-text") {
    auto hlo = xla::ConvertStablehloToHlo(module);
    return check(hlo.status, module.getLoc()) && (sink(hlo.value->ToString()), true);
  }
  MessageLite *graphDef = newMessage("tensorflow.GraphDef");
  alignas(16) char library[1024] = {};
  constructFunctionLibrary(library, tensorflow::OpRegistry::Global(), graphDef);
  // An empty absl::flat_hash_set of pointers: room for one, in place.
  std::array<uint64_t, 4> controlNodes = {1};
  tensorflow::Graph *graph = nullptr;
  if (!check(convertToGraph(module, {}, &graph, library, &controlNodes), module.getLoc()))
    return false;
  graph->ToGraphDef(reinterpret_cast<tensorflow::GraphDef *>(graphDef), true, false);
  return write(*graphDef, sink);
}

// From a message's text to its bytes, or back. The type must be one that TensorFlow has.
PASSWALK_API bool passwalkConvertProto(MlirStringRef type, MlirStringRef input, bool toText, PasswalkSink sink) {
  MessageLite *message = newMessage(unwrap(type));
  auto *full = reinterpret_cast<Message *>(message);
  if (!toText)
    return TextFormat::ParseFromString(view(input), full) && write(*message, sink);
  std::string text;
  return message->ParseFromArray(input.data, input.length) && TextFormat::PrintToString(*full, &text) && (sink(text), true);
}
