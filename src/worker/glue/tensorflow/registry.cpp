// Registers TensorFlow's dialects and passes, as tf-opt and its sibling tools do together.
#include "abi.h"

#include "mlir/Pass/PassRegistry.h"

#include <dlfcn.h>

using namespace mlir;
using OwnedPass = std::unique_ptr<Pass>;

OwnedPass createListsPass();
OwnedPass createSpecializePass();

struct TSL_Status;
extern "C" TSL_Status *TF_NewStatus();

namespace tensorflow {
std::string ExperimentalRunPassPipeline(const std::string &, const std::string &, bool, TSL_Status *);
namespace tfrt_compiler {
void RegisterTPULowerClusterToRuntimeOpsPassPipeline();
void RegisterNonTPULowerClusterToRuntimeOpsPassPipeline();
} // namespace tfrt_compiler
namespace tf2xla::internal { OwnedPass CreateTPUClusterFormationPass(bool); }
} // namespace tensorflow
namespace stablehlo::quantization { class QuantizationSpecs; }
namespace xla { void RegisterAllHloDialects(DialectRegistry &); }
namespace mlir {
namespace func { void registerAllExtensions(DialectRegistry &); }
namespace quant::stablehlo {
void RegisterPassPipelines();
void AddStablehloQuantToIntPasses(OpPassManager &);
OwnedPass CreateLiftQuantizableSpotsAsFunctionsPass(const ::stablehlo::quantization::QuantizationSpecs &);
} // namespace quant::stablehlo
namespace TFTPU { OwnedPass CreateTPURewritePass(StringRef); }
namespace tfg {
OwnedPass CreateRegionToFunctionalPass(bool);
OwnedPass CreateRemapperPass(bool, bool);
} // namespace tfg
namespace TFL {
class OptimizePass;
template <typename T> OwnedPass Create(const detail::PassOptions &);
} // namespace TFL
} // namespace mlir

namespace {
const char *const constructors[] = {
#include "constructors.inc"
};

// The registered pass chooses no method for what it lifts, and then nothing is quantized.
void addStaticRangeLifting(OpPassManager &passes) {
  auto *specs = newMessage("stablehlo.quantization.QuantizationSpecs");
  google::protobuf::TextFormat::ParseFromString(R"(
    specs { matcher { function_name { regex: ".*(dot_general|gather).*" } } method { static_range_ptq {} } }
    specs { matcher { function_name { regex: "composite_conv.*" } }
            method { static_range_ptq { input_quantized_types { key: 1 value { dimension_specs { dimension: 3 } } } } } })",
                                                reinterpret_cast<google::protobuf::Message *>(specs));
  passes.addPass(quant::stablehlo::CreateLiftQuantizableSpotsAsFunctionsPass(
      *reinterpret_cast<::stablehlo::quantization::QuantizationSpecs *>(specs)));
}

// The symbol of a function without arguments, such as `a::b::f`.
std::string mangle(StringRef name) {
  std::string symbol = "_ZN";
  for (StringRef part : llvm::split(name, "::"))
    symbol += std::to_string(part.size()) + part.str();
  return symbol + "Ev";
}
} // namespace

void offer(const PassAllocatorFunction &make, DialectRegistry &dialects) {
  OwnedPass pass = make();
  pass->getDependentDialects(dialects);
  StringRef name = pass->getArgument();
  if (!name.empty() && !PassInfo::lookup(name) && !PassPipelineInfo::lookup(name))
    registerPass(make);
}

PASSWALK_API void passwalkRegister(MlirDialectRegistry registry) {
  DialectRegistry &dialects = *unwrap(registry);
  // This is the only exported way to TensorFlow's own list of passes.
  tensorflow::ExperimentalRunPassPipeline("", "", false, TF_NewStatus());
  tensorflow::tfrt_compiler::RegisterTPULowerClusterToRuntimeOpsPassPipeline();
  tensorflow::tfrt_compiler::RegisterNonTPULowerClusterToRuntimeOpsPassPipeline();
  quant::stablehlo::RegisterPassPipelines();
  xla::RegisterAllHloDialects(dialects);
  func::registerAllExtensions(dialects);

  for (const char *name : constructors)
    offer(reinterpret_cast<OwnedPass (*)()>(dlsym(RTLD_DEFAULT, mangle(name).c_str())), dialects);
  offer([] { return tensorflow::tf2xla::internal::CreateTPUClusterFormationPass(false); }, dialects);
  offer([] { return TFTPU::CreateTPURewritePass(""); }, dialects);
  offer([] { return tfg::CreateRegionToFunctionalPass(false); }, dialects);
  offer([] { return tfg::CreateRemapperPass(false, false); }, dialects);
  offer([] { return TFL::Create<TFL::OptimizePass>(detail::PassOptions()); }, dialects);
  offer(createListsPass, dialects);
  offer(createSpecializePass, dialects);
  registerConverter(dialects);
  PassPipelineRegistration<>("stablehlo-lift-for-calibration",
                             "Lift convolutions, dots and gathers for StableHLO's static-range quantizer",
                             addStaticRangeLifting);
  PassPipelineRegistration<>("stablehlo-quant-to-int", "Lower StableHLO's quantized types to integer arithmetic",
                             quant::stablehlo::AddStablehloQuantToIntPasses);
}

PASSWALK_API bool passwalkSetToolOption(MlirStringRef name, MlirStringRef value) {
  llvm::cl::Option *option = llvm::cl::getRegisteredOptions().lookup(unwrap(name));
  return option && (option->reset(), !option->addOccurrence(0, unwrap(name), unwrap(value)));
}
