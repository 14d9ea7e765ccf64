#include "usage.h"

#include <c10d/version.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 26 };

int usage_error(const char *command, const char *format, ...) {
  char message[ERROR_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  text_format_printable(message, format, arguments);
  va_end(arguments);
  fprintf(stderr, "%s: %s\nTry '%s --help'.\n", command, message, command);
  return EXIT_USAGE;
}

int usage_bad_value(const struct arguments *arguments, int flag) {
  return usage_error(arguments->command, "%s: %s", arguments->syntax->flags[flag].name,
                     c10d_last_error());
}

void usage_print_version(void) {
  printf("c10d %s\n", c10d_version());
}

static void print_flag(const struct flag *flag) {
  int column = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
  column += printf("%s %s", flag->name, flag->value ? flag->value : "");
  for (const char *line = flag->help; *line; column = 0) {
    int length = (int)strcspn(line, "\n");
    printf("%*s%.*s\n", HELP_COLUMN - column, "", length, line);
    line += length + (line[length] == '\n');
  }
}

static void print_help(const char *command, const struct syntax *syntax) {
  printf("Usage: %s %s\n\n%s\n", command, syntax->synopsis, syntax->description);
  for (int i = 0; i < MOST_FLAGS && syntax->flags[i].name; i++)
    print_flag(&syntax->flags[i]);
  print_flag(&(struct flag){"--help", 'h', NULL, "show this text"});
  print_flag(&(struct flag){"--version", 0, NULL, "show the version"});
  printf("\n%s", syntax->closing);
}

/* Returns the flag's index, or -1. `attached` gets the value in --ranks=4 or -n4. */
static int find_flag(const struct flag *flags, const char *word, const char **attached) {
  size_t length = strcspn(word, "=");
  for (int i = 0; i < MOST_FLAGS && flags[i].name; i++) {
    if (strlen(flags[i].name) == length && strncmp(flags[i].name, word, length) == 0) {
      *attached = word[length] ? word + length + 1 : NULL;
      return i;
    }
  }
  for (int i = 0; i < MOST_FLAGS && flags[i].name; i++) {
    if (flags[i].letter == word[1] && (flags[i].value || !word[2])) {
      *attached = word[2] ? word + 2 : NULL;
      return i;
    }
  }
  return -1;
}

/* Moves `*word` on if the value is the next word. */
static int take_flag(struct arguments *arguments, char ***word) {
  const char *command = arguments->command, *given = **word, *value;
  if (strcmp(given, "--help") == 0 || strcmp(given, "-h") == 0) {
    print_help(command, arguments->syntax);
    return EXIT_SUCCESS;
  }
  if (strcmp(given, "--version") == 0) {
    usage_print_version();
    return EXIT_SUCCESS;
  }
  int index = find_flag(arguments->syntax->flags, given, &value);
  if (index < 0)
    return usage_error(command, "unknown option %s", given);
  const struct flag *flag = &arguments->syntax->flags[index];
  if (value && !flag->value)
    return usage_error(command, "%s takes no value", flag->name);
  if (!value)
    value = flag->value ? *++*word : "";
  arguments->values[index] = value;
  return value ? USAGE_GO_ON : usage_error(command, "%s needs a value", given);
}

int usage_parse(const char *command, const struct syntax *syntax, int argc, char **argv,
                struct arguments *out) {
  *out = (struct arguments){.command = command, .syntax = syntax};
  bool flags_ended = false;
  for (char **word = argv + 1; word < argv + argc; word++) {
    if (!flags_ended && strcmp(*word, "--") == 0) {
      flags_ended = true;
    } else if (!flags_ended && (*word)[0] == '-' && (*word)[1]) {
      int status = take_flag(out, &word);
      if (status != USAGE_GO_ON)
        return status;
    } else if (syntax->operands == NO_OPERAND || out->operand) {
      return usage_error(command, "unexpected \"%s\"", *word);
    } else {
      out->operand = word;
      if (syntax->operands == COMMAND_OPERAND)
        break;
    }
  }
  return USAGE_GO_ON;
}
