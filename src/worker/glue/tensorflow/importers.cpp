// TensorFlow's importers of graphs, SavedModels and StableHLO artifacts.
#include "abi.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;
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

namespace xla { absl::Status UpgradeVersionedStablehlo(ModuleOp); }

namespace {
MlirOperation release(Imported &&imported, MlirContext context) {
  bool ok = check(imported.status, UnknownLoc::get(unwrap(context)));
  return wrap(ok ? imported.value.release().getOperation() : nullptr);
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

// The folder; the tags; signatures, one to a line, or nothing for the whole object graph; and "raw" or nothing.
PASSWALK_API MlirOperation passwalkImportSavedModel(MlirContext context, const MlirStringRef *arguments) {
  Tags tags;
  for (StringRef tag : llvm::split(unwrap(arguments[1]), ','))
    tags.insert(tag.str());
  std::vector<std::string> names;
  for (StringRef name : llvm::split(unwrap(arguments[2]), '\n'))
    names.push_back(name.str());
  absl::Span<std::string> signatures{names.data(), names.size()};
  if (view(arguments[2]).empty())
    return release(tensorflow::SavedModelObjectGraphToMlirImport(view(arguments[0]), tags, {}, unwrap(context), true, false), context);
  if (view(arguments[3]) == "raw")
    return release(tensorflow::SavedModelSignatureDefsToMlirImportLite(view(arguments[0]), tags, signatures, unwrap(context), {}), context);
  return release(tensorflow::SavedModelSignatureDefsToMlirImport(view(arguments[0]), tags, signatures, unwrap(context), {}, nullptr), context);
}

PASSWALK_API MlirOperation passwalkImportPortable(MlirContext context, const MlirStringRef *arguments) {
  auto module = parseSourceString<ModuleOp>(unwrap(arguments[0]), unwrap(context), unwrap(arguments[1]));
  bool ok = module && check(xla::UpgradeVersionedStablehlo(*module), module->getLoc());
  return wrap(ok ? module.release().getOperation() : nullptr);
}
