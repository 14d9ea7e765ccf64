#include "options.h"

#include "console.h"

#include <getopt.h>
#include <stdint.h>
#include <stdlib.h>

const char options_help[] =
    "Usage: [c10d run -n N] train [OPTION...] FILE\n"
    "\n"
    "Trains a model to predict the next character of the text in FILE, with each batch spread\n"
    "over the ranks, and prints text that the model writes. Only rank 0 reads FILE.\n"
    "\n"
    "  --steps N    batches to train on (1000)\n"
    "  --batch N    characters to predict in a step, on all ranks together (128)\n"
    "  --width N    units in each hidden layer (128)\n"
    "  --rate X     Adam's learning rate (0.003)\n"
    "  --clip X     the largest 2-norm of the gradient, or inf (1)\n"
    "  --bucket N   KiB of gradients to collect before they are sent (32)\n"
    "  --shard      keep only this rank's part of the optimizer's state\n"
    "  --tensor N   ranks that share the hidden layers among them (1)\n"
    "  --pieces N   cut each batch into N pieces. The weights then do not depend on the number\n"
    "               of ranks, and training goes on when one dies\n"
    "  --kill-at N  rank 0 kills itself in step N, to show that\n"
    "  --sample N   characters to write at the end (400)\n"
    "  --seed N     for the first weights, the batches and the sample (1)\n"
    "  -h, --help   show this text\n";

static bool parse_whole(const char *name, long long least, long long most, size_t *out) {
  char *end;
  long long value = strtoll(optarg, &end, 10);
  if (end == optarg || *end || value < least || value > most)
    return console_error("--%s is \"%s\", but must be a whole number from %lld to %lld", name,
                         optarg, least, most);
  *out = (size_t)value;
  return true;
}

static bool parse_positive(const char *name, double *out) {
  char *end;
  *out = strtod(optarg, &end);
  return (!*end && *out > 0) ||
         console_error("--%s is \"%s\", but must be a number above 0", name, optarg);
}

/* `word` is the argument in which getopt met the option. */
static bool take_option(int option, const char *word, struct options *out) {
  switch (option) {
  case 'n': return parse_whole("steps", 1, INT32_MAX, &out->steps);
  case 'b': return parse_whole("batch", 1, 65536, &out->batch);
  case 'w': return parse_whole("width", 1, 4096, &out->width);
  case 'r': return parse_positive("rate", &out->rate);
  case 'c': return parse_positive("clip", &out->clip);
  case 'k': return parse_whole("bucket", 0, INT32_MAX, &out->bucket_kib);
  case 'g': return parse_whole("sample", 0, INT32_MAX, &out->sample);
  case 'e': return parse_whole("seed", 0, UINT32_MAX, &out->seed);
  case 't': return parse_whole("tensor", 1, 4096, &out->tensor_ranks);
  case 'p': return parse_whole("pieces", 1, 65536, &out->pieces);
  case 'x': return parse_whole("kill-at", 1, INT32_MAX, &out->kill_at);
  case 's': out->shard = true; return true;
  case 'h': out->help = true; return true;
  case 1:
    if (out->path)
      return console_error("name one file, not both %s and %s", out->path, optarg);
    out->path = optarg;
    return true;
  case ':': return console_error("%s needs a value", word);
  default: return console_error("%s is no option; see train --help", word);
  }
}

static bool check_together(const struct options *options) {
  if (options->pieces && (options->shard || options->tensor_ranks > 1))
    return console_error("--pieces keeps everything on every rank, so drop --shard and --tensor");
  if (options->width % options->tensor_ranks)
    return console_error("--width must be a multiple of --tensor");
  return options->path || console_error("name a text file to train on; see train --help");
}

bool options_parse(int argc, char **argv, struct options *out) {
  static const struct option known[] = {
      {"steps", required_argument, NULL, 'n'},   {"batch", required_argument, NULL, 'b'},
      {"width", required_argument, NULL, 'w'},   {"rate", required_argument, NULL, 'r'},
      {"clip", required_argument, NULL, 'c'},    {"bucket", required_argument, NULL, 'k'},
      {"sample", required_argument, NULL, 'g'},  {"seed", required_argument, NULL, 'e'},
      {"tensor", required_argument, NULL, 't'},  {"pieces", required_argument, NULL, 'p'},
      {"kill-at", required_argument, NULL, 'x'}, {"shard", no_argument, NULL, 's'},
      {"help", no_argument, NULL, 'h'},          {0}};
  *out = (struct options){.steps = 1000,
                          .batch = 128,
                          .width = 128,
                          .bucket_kib = 32,
                          .sample = 400,
                          .seed = 1,
                          .tensor_ranks = 1,
                          .rate = 0.003,
                          .clip = 1};
  for (int option, at = optind; (option = getopt_long(argc, argv, "-:h", known, NULL)) != -1;
       at = optind)
    if (!take_option(option, argv[at], out))
      return false;
  for (; optind < argc; optind++) { /* what follows "--" */
    optarg = argv[optind];
    if (!take_option(1, optarg, out))
      return false;
  }
  return out->help || check_together(out);
}
