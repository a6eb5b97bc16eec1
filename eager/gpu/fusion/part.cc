#include "eager/gpu/fusion/part.h"

#include <algorithm>
#include <memory>

#include "eager/core/throw.h"
#include "infini/rt/gpu_compiler.h"
#include "kernel_prelude.h"

namespace infini::ops::gpu {
namespace {

using std::to_string;

// What CUDA allows a kernel's arguments. The longest fused kernel, with the
// highest rank throughout, takes about 3,500.
constexpr std::size_t kMaxWords = 32764 / sizeof(std::uint64_t);

struct Launch {
  void operator()(Frame frame) const {
    std::uint64_t filled[kMaxWords];
    std::copy(words.begin(), words.end(), filled);
    for (const auto& [word, address] : pointers)
      filled[word] = reinterpret_cast<std::uintptr_t>(frame[address]);
    for (const std::size_t word : faults)
      filled[word] = reinterpret_cast<std::uintptr_t>(frame.queue->fault);
    code->Launch({filled, words.size()}, blocks, threads, frame.queue->stream);
  }

  std::shared_ptr<const rt::CompiledKernel> code;
  std::vector<std::uint64_t> words;
  std::vector<std::pair<std::size_t, Address>> pointers;
  std::vector<std::size_t> faults;
  unsigned blocks = 0;
  unsigned threads = 0;
};

}  // namespace

std::string TypeName(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat16:
      return "rt::Float16";
    case DataType::kBFloat16:
      return "rt::BFloat16";
    case DataType::kFloat32:
      return "float";
    case DataType::kFloat64:
      return "double";
    case DataType::kBool:
      return "std::uint8_t";
    default:
      return "std::" + std::string(rt::kDataTypeToDesc.at(dtype)) + "_t";
  }
}

Runs RowsOf(const Operand& operand) {
  return {operand->dtype(), operand.address(), ByteStride(*operand, -1),
          Walk::Over(operand->shape(), {&*operand}, operand->ndim() - 1)};
}

std::string Part::Size(std::size_t size) {
  words_.push_back(size);
  return "w[" + to_string(words_.size() - 1) + "]";
}

std::string Part::Number(const Element& number, DataType dtype) {
  return "Read<" + TypeName(dtype) + ">(" + Size(number.As<std::uint64_t>()) +
         ")";
}

std::string Part::RunAt(const Runs& runs, std::string_view run,
                        std::string_view length) {
  pointers_.emplace_back(words_.size(), runs.address);
  const std::string first = Size(0);
  words_.push_back(runs.stride);
  // Always at least one axis, so that one run and many have the same text.
  std::size_t axes = 0;
  for (Walk rest = runs.starts; axes == 0 || rest.size() > 1; ++axes) {
    const Walk::Axis axis = rest.PopInner();
    words_.push_back(axis.strides[0]);
    words_.push_back(axis.extent);
  }
  return "RunAt<" + runs.type + ", " + to_string(axes) + ">(&" + first + ", " +
         std::string(run) + ", " + std::string(length) + ")";
}

std::string Part::Vector(const Operand& vector) {
  if (!vector) return "TypedRun<float>{}";
  const std::string length = Size(vector->numel());
  return RunAt(RowsOf(vector), "0", length);
}

std::string Part::Fault() {
  faults_.push_back(words_.size());
  return Size(0);
}

void AddGeneratedLaunch(Span<Part> parts, unsigned threads, Kernel& kernel) {
  const auto launch = std::make_shared<Launch>();
  launch->threads = threads;
  // Each part's words follow its count of blocks.
  for (const Part& part : parts) {
    launch->blocks += part.blocks;
    launch->words.push_back(part.blocks);
    for (const auto& [word, address] : part.pointers_)
      launch->pointers.emplace_back(launch->words.size() + word, address);
    for (const std::size_t word : part.faults_)
      launch->faults.push_back(launch->words.size() + word);
    launch->words.insert(launch->words.end(), part.words_.begin(),
                         part.words_.end());
  }
  if (launch->words.size() > kMaxWords)
    ThrowUnsupported("a fused kernel needs ", launch->words.size(),
                     " words of arguments; the limit is ", kMaxWords);

  Part source;
  source.Write(kPrelude, "namespace infini::ops::gpu {");
  source.Write("INFINI_ENTRY(Words<", to_string(launch->words.size()),
               ">, words) {");
  source.Write("unsigned next = 0;");
  source.Write("unsigned block = BlockIndex();");
  for (const Part* part = parts.begin(); part != parts.end();) {
    // Neighbours with equal text, such as Q, K and V, share their code.
    const Part* end = std::find_if(part, parts.end(), [&](const Part& other) {
      return other.text_ != part->text_;
    });
    source.Write("if (FindPart(words.values, next, block, ",
                 to_string(end - part), ", ", to_string(part->word_count()),
                 ")) {");
    source.Write("const Word* w = words.values + next;");
    source.Write(part->text_, "return;\n}");
    part = end;
  }
  source.Write("}\n}");
  launch->code = rt::GpuCompiler::Find()->Compile(source.text_);
  kernel.Add([kept = kernel.Keep(launch)](Frame frame) { (*kept)(frame); });
}

}  // namespace infini::ops::gpu
