/* A weighted sum of gradients on GPUs, one rank a GPU, with the program's own memory and stream.
 * The weight stays on the GPU, as one that a kernel had just computed would: the host never reads
 * it, and waits only once, at the end.
 *
 *   cc multi_gpu.c $(pkg-config --cflags --libs c10d) \
 *      -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart -o multi_gpu
 *   mpirun -np 2 ./multi_gpu
 *
 * Without GPUs, put `scripts/simulate-gpus 2` before mpirun. */
#include "check.h"

#include <cuda_runtime_api.h>

enum { COUNT = 1024 };

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) {
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    exit(EXIT_FAILURE);
  }
}

static c10d_tensor upload(const float *values, size_t count, int gpu, cudaStream_t stream) {
  void *memory = NULL;
  size_t bytes = count * sizeof *values;
  check_cuda(cudaMalloc(&memory, bytes));
  check_cuda(cudaMemcpyAsync(memory, values, bytes, cudaMemcpyHostToDevice, stream));
  return c10d_tensor_wrap(memory, count, C10D_FLOAT32, C10D_CUDA(gpu));
}

int main(void) {
  c10d_group *group = NULL;
  check(c10d_group_create(NULL, &group));
  int rank = c10d_group_rank(group), size = c10d_group_size(group);

  int gpus = 0;
  check_cuda(cudaGetDeviceCount(&gpus));
  int gpu = c10d_group_local_rank(group) % gpus;
  cudaStream_t stream = NULL;
  check_cuda(cudaSetDevice(gpu));
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(c10d_group_bind(group, C10D_CUDA(gpu)));

  static float values[COUNT];
  for (int i = 0; i < COUNT; i++)
    values[i] = 4;
  float my_weight = (float)(rank + 1) / 2;
  c10d_tensor gradient = upload(values, COUNT, gpu, stream);
  c10d_tensor weight = upload(&my_weight, 1, gpu, stream);

  c10d_call call = {.stream = stream};
  check(c10d_allreduce(group, gradient, gradient, C10D_PREMUL_SUM(weight), &call));

  /* Unlike cudaStreamSynchronize, this has a deadline and notices a rank that has died. */
  check(c10d_group_sync(group));
  check_cuda(cudaMemcpy(values, gradient.data, sizeof values, cudaMemcpyDeviceToHost));
  printf("rank %d on GPU %d: %g\n", rank, gpu, values[COUNT - 1]);

  check(c10d_group_destroy(group));
  check_cuda(cudaFree(weight.data));
  check_cuda(cudaFree(gradient.data));
  check_cuda(cudaStreamDestroy(stream));
  return values[COUNT - 1] == (float)(size * (size + 1)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
