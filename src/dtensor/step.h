/* One step of a tensor's redistribution: a collective of one of the mesh's groups, or a local copy.
 *
 * What one rank sends another is where its old box meets the other's new one. These pieces are
 * packed before the collective, or spread out after it, unless they lie end to end already. */
#pragma once

#include "collectives/backend.h"
#include "dtensor/terms.h"

/* What a rank sends or receives. */
struct flow {
  struct partition parts; /* one for each peer, or just one */
  bool lies_flat;         /* at these offsets from `data`, up to `count` */
  char *data;
  size_t count;
  bool is_staged;
};

struct step {
  /* Set by the plan. */
  c10d_shape shape;
  struct call call;   /* of COLLECTIVE_REDISTRIBUTE if it is local */
  int place;          /* of its group */
  unsigned exchanges; /* a bit for each mesh dimension that its elements may cross */
  struct layout from, to;
  struct layout stored; /* of its output's memory, which has more than `to` if a Partial pads it */
  bool is_last;         /* of its tensor's */
  struct term_work term_work;

  /* Set by the schedule. */
  char *in, *out;
  size_t stage; /* steps of one stage depend on no other, and have one group */

  /* Set by step_prepare. */
  struct flow sent, received;
  bool joins; /* the others of its stage, in a collective of lists */
};

static inline bool step_is_local(const struct step *step) {
  return step->call.signature.collective == COLLECTIVE_REDISTRIBUTE;
}

/* The bytes of its input and output. */
c10d_tensor step_in(const struct step *step, const c10d_mesh *mesh);
c10d_tensor step_out(const struct step *step, const c10d_mesh *mesh);

static inline size_t step_starts(int ranks) {
  return 2 * ((size_t)ranks + 1);
}

/* Completes its call. `starts` has step_starts entries, and must outlive it. */
void step_prepare(struct step *step, const c10d_mesh *mesh, bool has_company, size_t *starts);

c10d_status step_run_locally(const struct step *step, const c10d_mesh *mesh,
                             const struct site *site);

/* What steps run in: a numbered call, on the CPU or on a GPU's stream. */
struct runner {
  const c10d_mesh *mesh;
  struct backend *backend;
  const struct call *outer;
  struct site site;
  struct list_item *items; /* room for one a step */
};

c10d_status run_stage(const struct runner *runner, const struct step *steps, size_t count);
