#include "dtensor/box.h"

struct box box_of_shape(const c10d_shape *shape) {
  struct box box; /* clearing the unused ranges would cost more than all the rest */
  box.ndim = shape->ndim;
  for (size_t dim = 0; dim < box.ndim; dim++)
    box.ranges[dim] = (struct range){0, shape->sizes[dim]};
  return box;
}

c10d_shape box_shape(const struct box *box) {
  c10d_shape shape = {.ndim = box->ndim};
  for (size_t dim = 0; dim < box->ndim; dim++)
    shape.sizes[dim] = box->ranges[dim].count;
  return shape;
}

size_t box_count(const struct box *box) {
  size_t count = 1;
  for (size_t dim = 0; dim < box->ndim; dim++)
    count *= box->ranges[dim].count;
  return count;
}

static size_t end_of(struct range range) {
  return range.start + range.count;
}

struct box box_intersection(const struct box *a, const struct box *b) {
  struct box both;
  both.ndim = a->ndim;
  for (size_t dim = 0; dim < a->ndim; dim++) {
    size_t start = max_size(a->ranges[dim].start, b->ranges[dim].start);
    size_t end = min_size(end_of(a->ranges[dim]), end_of(b->ranges[dim]));
    both.ranges[dim] = (struct range){start, end > start ? end - start : 0};
  }
  return both;
}

bool box_is_contiguous_in(const struct box *part, const struct box *whole, size_t *offset) {
  size_t count = box_count(part), first = 0, last = 0;
  *offset = 0;
  if (count == 0)
    return true;
  for (size_t dim = 0; dim < part->ndim; dim++) {
    struct range own = part->ranges[dim], outer = whole->ranges[dim];
    if (own.start < outer.start || end_of(own) > end_of(outer))
      return false;
    first = first * outer.count + own.start - outer.start;
    last = last * outer.count + end_of(own) - 1 - outer.start;
  }
  *offset = first;
  return last - first + 1 == count;
}

/* ---- Copies and fills. On a GPU each `rows` is a launch, so there are as few as can be. ---- */

struct loop {
  size_t count, to_stride, from_stride;
};

struct loop_nest {
  struct rows rows;
  struct loop loops[C10D_MAX_DIMS];
  size_t depth;
};

static void add_outer_loop(struct loop_nest *nest, struct loop loop) {
  struct loop *inner = &nest->loops[nest->depth ? nest->depth - 1 : 0];
  if (loop.count == 1)
    return;
  if (nest->depth == 0 && loop.to_stride == nest->rows.bytes && loop.from_stride == loop.to_stride)
    nest->rows.bytes *= loop.count;
  else if (nest->depth > 0 && loop.to_stride == inner->count * inner->to_stride &&
           loop.from_stride == inner->count * inner->from_stride)
    inner->count *= loop.count;
  else
    nest->loops[nest->depth++] = loop;
}

static void make_longest_loop_the_rows(struct loop_nest *nest) {
  struct loop *longest = nest->loops;
  for (size_t i = 1; i < nest->depth; i++)
    longest = nest->loops[i].count > longest->count ? &nest->loops[i] : longest;
  nest->rows.count = longest->count;
  nest->rows.to_stride = longest->to_stride;
  nest->rows.from_stride = longest->from_stride;
  *longest = nest->loops[--nest->depth];
}

static c10d_status run_loops(const struct site *site, struct rows rows, const struct loop *loops,
                             size_t depth, const struct pattern *pattern) {
  if (depth == 0)
    return pattern ? site_fill(site, rows, *pattern) : site_copy(site, rows);
  for (size_t i = 0; i < loops->count; i++) {
    struct rows moved = rows;
    moved.to += i * loops->to_stride;
    moved.from += i * loops->from_stride;
    TRY(run_loops(site, moved, loops + 1, depth - 1, pattern));
  }
  return C10D_OK;
}

static c10d_status write_box(const struct site *site, const struct box *part, size_t size,
                             const struct stored_box *to, const struct stored_box *from,
                             const struct pattern *pattern) {
  if (box_count(part) == 0)
    return C10D_OK;
  struct loop_nest nest = {.rows = {to->data, from->data, 0, 0, size, 1}};
  size_t to_stride = size, from_stride = size;
  for (size_t dim = part->ndim; dim-- > 0;) {
    nest.rows.to += (part->ranges[dim].start - to->box.ranges[dim].start) * to_stride;
    nest.rows.from += (part->ranges[dim].start - from->box.ranges[dim].start) * from_stride;
    add_outer_loop(&nest, (struct loop){part->ranges[dim].count, to_stride, from_stride});
    to_stride *= to->box.ranges[dim].count;
    from_stride *= from->box.ranges[dim].count;
  }
  if (nest.depth > 0)
    make_longest_loop_the_rows(&nest);
  return run_loops(site, nest.rows, nest.loops, nest.depth, pattern);
}

c10d_status box_copy(const struct site *site, const struct box *part, size_t size,
                     const struct stored_box *to, const struct stored_box *from) {
  return write_box(site, part, size, to, from, NULL);
}

c10d_status box_fill_around(const struct site *site, const struct box *part, size_t size,
                            const struct stored_box *whole, struct pattern pattern) {
  struct box rest = whole->box;
  if (box_count(part) == 0)
    return write_box(site, &rest, size, whole, whole, &pattern);
  for (size_t dim = 0; dim < part->ndim; dim++) {
    struct range own = part->ranges[dim], all = rest.ranges[dim];
    rest.ranges[dim] = (struct range){all.start, own.start - all.start};
    TRY(write_box(site, &rest, size, whole, whole, &pattern));
    rest.ranges[dim] = (struct range){end_of(own), end_of(all) - end_of(own)};
    TRY(write_box(site, &rest, size, whole, whole, &pattern));
    rest.ranges[dim] = own;
  }
  return C10D_OK;
}
