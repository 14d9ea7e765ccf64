/* The gradient of a batch in a fixed number of pieces, whose bits do not depend on the ranks. */
#pragma once

#include "model.h"

/* All ranks pass the whole batch, and each works on some of its pieces. It leaves the batch's
 * gradient in the model. Collective. */
c10d_status sum_pieces(c10d_group *group, struct model *model, struct batch batch, size_t pieces,
                       double *loss);
