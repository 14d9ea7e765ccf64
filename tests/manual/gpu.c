/* The manual's fragments for CUDA tensors, on two ranks with a GPU each. */
#include "verify.h"

#include <cuda_runtime_api.h>

#define CUDA_OK(call) VERIFY((call) == cudaSuccess)

static c10d_tensor upload(void *value, c10d_dtype dtype, int gpu) {
  c10d_tensor tensor;
  check(c10d_tensor_alloc(1, dtype, C10D_CUDA(gpu), &tensor));
  check(c10d_tensor_copy(tensor, c10d_tensor_wrap(value, 1, dtype, C10D_CPU)));
  return tensor;
}

static void download_and_free(void *value, c10d_tensor tensor) {
  check(c10d_tensor_copy(c10d_tensor_wrap(value, 1, tensor.dtype, C10D_CPU), tensor));
  check(c10d_tensor_free(tensor));
}

static void using_it(c10d_group *group, int gpu, cudaStream_t stream) {
  enum { TWO = 0x4000, THREE = 0x4040, FOUR = 0x4080 };
  uint16_t bfloat16 = gpu == 0 ? TWO : FOUR;
  void *device_pointer = upload(&bfloat16, C10D_BFLOAT16, gpu).data;
  size_t count = 1;
#include "gpu_1.inc"
  download_and_free(&bfloat16, gradient);
  VERIFY(bfloat16 == THREE);
}

static void graphs(c10d_group *group, int gpu, cudaStream_t stream) {
  float value = 3, factor = 2;
  c10d_device device = C10D_CUDA(gpu);
  c10d_tensor gradient = upload(&value, C10D_FLOAT32, gpu);
  c10d_tensor factor_on_gpu = upload(&factor, C10D_FLOAT32, gpu);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
#include "gpu_3.inc"
  CUDA_OK(cudaGraphInstantiate(&executable, graph, 0));
  CUDA_OK(cudaGraphLaunch(executable, stream));
  CUDA_OK(cudaStreamSynchronize(stream));
  CUDA_OK(cudaGraphExecDestroy(executable));
  CUDA_OK(cudaGraphDestroy(graph));
  download_and_free(&value, gradient);
  download_and_free(&factor, factor_on_gpu);
  VERIFY(value == 12);
}

static void several_gpus(c10d_group *job) {
  c10d_group *processes;
  c10d_tensor tensors[2];
  cudaStream_t streams[2];
  float value = 3;
  check(c10d_group_split(job, c10d_group_rank(job), 0, &processes));
  for (int gpu = 0; gpu < 2; gpu++) {
    CUDA_OK(cudaSetDevice(gpu));
    CUDA_OK(cudaStreamCreate(&streams[gpu]));
    tensors[gpu] = upload(&value, C10D_FLOAT32, gpu);
  }
#include "gpu_2.inc"
  for (int gpu = 0; gpu < 2; gpu++) {
    download_and_free(&value, tensors[gpu]);
    VERIFY(value == 6);
    check(c10d_group_destroy(ranks[gpu]));
    CUDA_OK(cudaStreamDestroy(streams[gpu]));
  }
  check(c10d_group_destroy(processes));
}

int main(void) {
  c10d_group *group;
  cudaStream_t stream;
  void *data;
  float values[2] = {1, 2};
  size_t count = 2;
#include "porting_2.inc"
  CUDA_OK(cudaMemcpy(values, data, sizeof values, cudaMemcpyDeviceToHost));
  VERIFY(values[0] == 2 && values[1] == 4);
  using_it(group, gpu, stream);
  graphs(group, gpu, stream);
  several_gpus(group);
  check(c10d_group_destroy(group));
  CUDA_OK(cudaFree(data));
  CUDA_OK(cudaStreamDestroy(stream));
  return 0;
}
