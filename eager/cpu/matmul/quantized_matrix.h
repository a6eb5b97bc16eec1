// Quantised weights: a matrix [N, K] in panels of kPanelWidth rows, the last
// one padded with zeros. A panel is a PanelBlock for each block along K.
#ifndef EAGER_CPU_MATMUL_QUANTIZED_MATRIX_H_
#define EAGER_CPU_MATMUL_QUANTIZED_MATRIX_H_

#include <cstddef>
#include <cstdint>

#include "eager/core/packing.h"
#include "eager/cpu/simd/routines.h"

namespace infini::ops::cpu {

class QuantizedMatrix {
 public:
  QuantizedMatrix(const Tensor& layout, WeightFormat format);
  explicit QuantizedMatrix(const PackedStorage& storage)
      : QuantizedMatrix(storage.layout(), storage.format()) {}

  std::size_t bytes() const { return kTilePanels * stream_bytes_; }

  // Each panel of a tile goes on where that of the tile before ends. So a
  // thread reads four long streams, which hardware prefetchers follow best.
  std::size_t OffsetOf(std::size_t panel) const {
    return panel % kTilePanels * stream_bytes_ +
           panel / kTilePanels * panel_bytes_;
  }

  // The values from column `begin` on, which starts a block, as `count` ends
  // one. `base` is the storage's.
  void Dequantize(const std::byte* base, std::size_t row, std::size_t begin,
                  std::size_t count, float* values) const;

 private:
  WeightFormat format_;
  std::size_t panel_bytes_;
  std::size_t stream_bytes_;
};

}  // namespace infini::ops::cpu

#endif  // EAGER_CPU_MATMUL_QUANTIZED_MATRIX_H_
