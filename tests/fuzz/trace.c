/* The reader of trace files, and what is made of whatever it accepts. */
#include "trace/trace.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static FILE *sink;
  if (!sink && !(sink = freopen("/dev/null", "w", stdout)))
    abort();
  struct trace traces[2];
  size_t count = 0;
  FILE *file = fmemopen((void *)data, size, "r");
  while (file && count < 2 && !trace_read(file, &traces[count]))
    count++;
  if (count > 0) {
    report_group(traces, count);
    timeline_write(sink, traces, count);
  }
  while (count > 0)
    free(traces[--count].entries);
  if (file)
    fclose(file);
  return 0;
}
