// Hands a module in the LLVM dialect to LLVM's optimizer and code generator.
#include "glue.h"

#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Target/LLVMIR/LLVMTranslationInterface.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

enum class PasswalkCode : uint32_t { LlvmIr, Assembly, Object };

PASSWALK_API void passwalkRegisterTranslations(MlirContext context) {
  mlir::DialectRegistry registry;
  mlir::registerAllToLLVMIRTranslations(registry);
  unwrap(context)->appendDialectRegistry(registry);
}

PASSWALK_API bool passwalkDialectTranslates(MlirOperation op) {
  return llvm::isa_and_present<mlir::LLVMTranslationDialectInterface>(unwrap(op)->getDialect());
}

// An empty triple is this machine's. Null, with a message, for a triple or CPU that LLVM lacks.
PASSWALK_API llvm::TargetMachine *passwalkMachineCreate(MlirStringRef tripleName, MlirStringRef cpuName,
                                                        uint32_t level, PasswalkSink errors) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
  llvm::Triple triple(tripleName.length ? llvm::Triple::normalize(unwrap(tripleName))
                                        : llvm::sys::getProcessTriple());
  std::string error, features, cpu = unwrap(cpuName).str();
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return errors("LLVM has no back end for the triple '" + triple.str() + "'"), nullptr;
  if (cpu == "native") {
    cpu = llvm::sys::getHostCPUName();
    for (auto &feature : llvm::sys::getHostCPUFeatures())
      features += (feature.second ? "+" : "-") + feature.first().str() + ",";
  }
  std::unique_ptr<llvm::MCSubtargetInfo> subtargets(target->createMCSubtargetInfo(triple, "", ""));
  if (!cpu.empty() && !subtargets->isCPUStringValid(cpu))
    return errors("LLVM knows no CPU '" + cpu + "' for " + triple.str()), nullptr;
  return target->createTargetMachine(triple, cpu, features, {}, llvm::Reloc::PIC_, std::nullopt,
                                     *llvm::CodeGenOpt::getLevel(level));
}

// Failures are reported as diagnostics.
PASSWALK_API bool passwalkCompile(MlirOperation root, llvm::TargetMachine *machine, PasswalkCode code,
                                  PasswalkSink sink) {
  mlir::Operation *op = unwrap(root);
  // Translation reads sizes and alignments from the module, so the target must be there first.
  llvm::DataLayout layout = machine->createDataLayout();
  auto text = [&](const std::string &value) { return mlir::StringAttr::get(op->getContext(), value); };
  op->setAttr("llvm.data_layout", text(layout.getStringRepresentation()));
  op->setAttr("llvm.target_triple", text(machine->getTargetTriple().str()));

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = mlir::translateModuleToLLVMIR(op, context);
  if (!module)
    return false;
  for (llvm::Function &function : *module) {
    if (!function.isDeclaration() && !machine->getTargetCPU().empty())
      function.addFnAttr("target-cpu", machine->getTargetCPU());
  }
  if (unsigned level = unsigned(machine->getOptLevel())) {
    if (llvm::Error error = mlir::makeOptimizingTransformer(level, 0, machine)(module.get()))
      return mlir::emitError(op->getLoc(), llvm::toString(std::move(error))), false;
  }

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (code == PasswalkCode::LlvmIr) {
    module->print(stream, nullptr);
  } else {
    auto type = code == PasswalkCode::Object ? llvm::CodeGenFileType::ObjectFile
                                             : llvm::CodeGenFileType::AssemblyFile;
    llvm::legacy::PassManager generator;
    if (machine->addPassesToEmitFile(generator, stream, nullptr, type))
      return mlir::emitError(op->getLoc(), "this target cannot write that kind of file"), false;
    generator.run(*module);
  }
  sink(bytes);
  return true;
}
