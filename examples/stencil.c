/* Solves Poisson's equation on a square by conjugate gradients, as an MPI code would: each rank has
 * a band of rows, swaps halos with its neighbours, and sums dot products.
 *
 *   c10d run -n 4 stencil
 *
 * With -DUSE_MPI it builds against MPI instead. Only the first four functions differ. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 96, WIDTH = SIDE + 2 }; /* a row has a zero at each end */

typedef double row[WIDTH];

static int rank, size;

#ifdef USE_MPI
#include <mpi.h>

static void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void swap_halos(row *band, int rows) {
  int up = rank > 0 ? rank - 1 : MPI_PROC_NULL, down = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  MPI_Request requests[4];
  MPI_Irecv(band[0], WIDTH, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Irecv(band[rows + 1], WIDTH, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(band[1], WIDTH, MPI_DOUBLE, up, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(band[rows], WIDTH, MPI_DOUBLE, down, 0, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static double sum(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

static void finish(void) {
  MPI_Finalize();
}

#else
#include "check.h"

static c10d_group *world;

static void start(void) {
  check(c10d_group_create(NULL, &world));
  rank = c10d_group_rank(world);
  size = c10d_group_size(world);
}

static void swap_halos(row *band, int rows) {
  c10d_transfer sends[2], receives[2];
  size_t count = 0;
  if (rank > 0) {
    sends[count] = (c10d_transfer){C10D_TENSOR(band[1], WIDTH), rank - 1, 0};
    receives[count++] = (c10d_transfer){C10D_TENSOR(band[0], WIDTH), rank - 1, 0};
  }
  if (rank < size - 1) {
    sends[count] = (c10d_transfer){C10D_TENSOR(band[rows], WIDTH), rank + 1, 0};
    receives[count++] = (c10d_transfer){C10D_TENSOR(band[rows + 1], WIDTH), rank + 1, 0};
  }
  check(c10d_exchange(world, sends, count, receives, count, NULL));
}

static double sum(double value) {
  check(c10d_allreduce(world, C10D_TENSOR(&value, 1), C10D_TENSOR(&value, 1), C10D_SUM, NULL));
  return value;
}

static void finish(void) {
  check(c10d_group_destroy(world));
}
#endif

/* Rows 1 to `rows` are this rank's, and the two around them are halos. */
#define FOR_EACH_POINT(i, j)                                                                       \
  for (int i = 1; i <= rows; i++)                                                                  \
    for (int j = 1; j <= SIDE; j++)

static double dot(row *a, row *b, int rows) {
  double own = 0;
  FOR_EACH_POINT(i, j) {
    own += a[i][j] * b[i][j];
  }
  return sum(own);
}

/* `residual` starts as the right-hand side. Returns the number of iterations. */
static int solve(row *solution, row *residual, int rows) {
  static row direction[WIDTH], image[WIDTH];
  double square = dot(residual, residual, rows), enough = 1e-20 * square, keep = 0;
  int iterations = 0;
  for (; square > enough; iterations++) {
    FOR_EACH_POINT(i, j) {
      direction[i][j] = residual[i][j] + keep * direction[i][j];
    }
    swap_halos(direction, rows);
    FOR_EACH_POINT(i, j) {
      image[i][j] = 4 * direction[i][j] - direction[i - 1][j] - direction[i + 1][j] -
                    direction[i][j - 1] - direction[i][j + 1];
    }
    double step = square / dot(direction, image, rows), before = square;
    FOR_EACH_POINT(i, j) {
      solution[i][j] += step * direction[i][j];
      residual[i][j] -= step * image[i][j];
    }
    square = dot(residual, residual, rows);
    keep = square / before;
  }
  return iterations;
}

int main(void) {
  static row solution[WIDTH], source[WIDTH];
  start();
  if (size > SIDE)
    return fprintf(stderr, "%d ranks are too many for %d rows\n", size, SIDE), EXIT_FAILURE;
  int first = SIDE * rank / size, rows = SIDE * (rank + 1) / size - first;
  FOR_EACH_POINT(i, j) {
    source[i][j] = (double)((first + i) * j) / (SIDE * SIDE * SIDE * SIDE);
  }
  int iterations = solve(solution, source, rows);
  double norm = sqrt(dot(solution, solution, rows));
  if (rank == 0)
    printf("the solution's norm is %.9f, after %d iterations\n", norm, iterations);
  finish();
  return EXIT_SUCCESS;
}
