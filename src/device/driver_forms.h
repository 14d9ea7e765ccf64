/* cuda.h, with the forms of its functions that every supported driver exports. */
#pragma once

#include <cuda.h>

#if CUDA_VERSION >= 13000 /* whose header has dropped them */
#undef cuGraphAddDependencies
#undef cuGraphRemoveDependencies
CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                size_t count);
CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count);
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   size_t *dependency_count);
#endif
