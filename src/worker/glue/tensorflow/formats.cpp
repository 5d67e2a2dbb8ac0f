// TensorFlow's exporters for XLA and for graphs, and its protos.
#include "abi.h"

#include <dlfcn.h>

using namespace mlir;
using google::protobuf::Message;
using google::protobuf::MessageLite;
using google::protobuf::TextFormat;

namespace tensorflow {
class GraphDef;
class OpRegistryInterface;
struct OpRegistry { static OpRegistryInterface *Global(); };
struct Graph { void ToGraphDef(GraphDef *, bool withLibrary, bool withDebugInfo) const; };
} // namespace tensorflow

namespace xla {
class HloProto;
struct HloModule { std::string ToString() const; };
absl::Status ConvertStablehloToHloProto(ModuleOp, HloProto *);
// The real result owns the module, which is left to the end of the worker.
absl::StatusOr<HloModule *> ConvertStablehloToHlo(ModuleOp);
absl::StatusOr<std::string> SerializeUsingVersionedStablehlo(ModuleOp, std::string_view, bool inPlace, bool mixed);
absl::Status ExportShardyForHloRoundTrip(ModuleOp);
std::string GetDefaultStablehloVersion();
} // namespace xla

// These are named by their symbols: no C++ declaration gives them without TensorFlow's headers.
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
bool write(const MessageLite &message, PasswalkSink sink) {
  std::string bytes;
  return message.SerializeToString(&bytes) && (sink(bytes), true);
}
} // namespace

// May change the module. `version` is StableHLO's, and empty for XLA's default.
PASSWALK_API bool passwalkSerialize(MlirOperation root, MlirStringRef formatName, MlirStringRef version, PasswalkSink sink) {
  auto module = cast<ModuleOp>(unwrap(root));
  StringRef format = unwrap(formatName);
  if (format == "stablehlo" || format == "stablehlo-with-sdy") {
    std::string target = version.length ? unwrap(version).str() : xla::GetDefaultStablehloVersion();
    auto bytes = xla::SerializeUsingVersionedStablehlo(module, target, true, format != "stablehlo");
    return check(bytes.status, module.getLoc()) && (sink(bytes.value), true);
  }
  // HLO has no place for Shardy's ops and attributes until they are rewritten.
  if (format.starts_with("hlo") && !check(xla::ExportShardyForHloRoundTrip(module), module.getLoc()))
    return false;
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
