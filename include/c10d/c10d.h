/* c10d: collective communications for C. This header brings in all but dlpack.h and mpi.h. */
#ifndef C10D_C10D_H
#define C10D_C10D_H

#include <c10d/collectives.h>
#include <c10d/dtensor.h>
#include <c10d/foreach.h>
#include <c10d/group.h>
#include <c10d/reduce_op.h>
#include <c10d/send_recv.h>
#include <c10d/status.h>
#include <c10d/store.h>
#include <c10d/tensor.h>
#include <c10d/version.h>
#include <c10d/work.h>

#endif
