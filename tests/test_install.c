/* The installed library, as an outside program meets it. */
#include "support/jobs.h"

#define INSTALLED                                                                                  \
  "set -e; top=$(mktemp -d); trap 'rm -r $top' EXIT; cd $top; source='" SOURCE_DIR "';"            \
  "cmake --install '" BUILD_DIR "' --prefix $top/usr >/dev/null;"                                  \
  "export PKG_CONFIG_PATH=$(dirname $(find $top -name c10d.pc));"
#define FIRST "\"$source/examples/first_allreduce.c\""
#define SUMS "2 ranks, whose numbers add up to 1"

START_TEST(with_pkg_config) {
  static const char *const builds[] = {
      "cc -std=c11 " FIRST " $(pkg-config --cflags --libs c10d)",
      "c++ -std=c++17 -x c++ " FIRST " $(pkg-config --cflags --libs c10d)",
      "rm $(find . -name 'libc10d.so*'); cc " FIRST " $(pkg-config --static --cflags --libs c10d)"};
  EXPECT_SHELL(0, SUMS,
               INSTALLED "%s -Wall -Wextra -Wpedantic -Werror; usr/bin/c10d run -n 2 ./a.out",
               builds[_i]);
}

START_TEST(with_find_package) {
  EXPECT_SHELL(0, SUMS,
               INSTALLED "cmake -S \"$source/tests/outside\" -B b -DCMAKE_PREFIX_PATH=$top/usr;"
                         "cmake --build b; b/with_c10d_static; c10d run -n 2 b/with_c10d");
}

START_TEST(dlpack_from_c_plus_plus) {
  EXPECT_SHELL(0, "",
               INSTALLED
               "echo 'int main() { int64_t n = 0, stride; DLTensor described; c10d_tensor empty ="
               "{nullptr, 0, C10D_BOOL, C10D_CPU}; return c10d_tensor_to_dlpack(empty, 1, &n,"
               "&stride, &described) || c10d_tensor_from_dlpack(&described, &empty); }' |"
               "c++ -std=c++17 -include c10d/dlpack.h -x c++ - $(pkg-config --cflags --libs c10d) "
               "-Wall -Wextra -Wpedantic -Werror; ./a.out");
}

/* What each library exports is exactly what the headers declare. */
START_TEST(only_the_api_is_exported) {
  EXPECT_SHELL(
      0, "same",
      INSTALLED
      "cc -E -I usr/include -include c10d/dlpack.h usr/include/c10d/c10d.h |"
      "tr '\\n' ' ' | tr ';' '\\n' |"
      "sed -n 's/.*visibility(\"default\"))) [^(]*\\(c10d_[a-z_]*\\)(.*/T \\1/p' | sort >api;"
      "nm -D --defined-only $(find . -name libc10d.so) | cut -c18- | sort | diff api -;"
      "nm -g --defined-only $(find . -name libc10d.a) | grep ' ' | cut -c18- | sort | diff api -;"
      "grep -q c10d_allreduce api; echo same");
}

START_TEST(only_libc_and_libsodium_are_linked) {
  EXPECT_SHELL(1, "",
               "objdump -p '" BUILD_DIR "/lib/libc10d.so' | grep NEEDED |"
               "grep -v -e libc.so -e ld-linux -e libsodium.so -e libdl.so -e libpthread.so");
}

/* Unoptimized, to be quick. */
START_TEST(builds_without_cuda_and_without_check) {
  EXPECT_SHELL(1, "built without the CUDA toolkit",
               "top=$(mktemp -d); trap 'rm -r $top' EXIT; cd $top;"
               "PKG_CONFIG_LIBDIR=/nowhere cmake -S '" SOURCE_DIR "' -B . -DCMAKE_BUILD_TYPE=None "
               "-DBUILD_TESTING=OFF -DC10D_CUDA=OFF -DC10D_SODIUM=OFF >log && make -j2 >log && "
               "bin/c10d run -n 2 bin/first_allreduce && { C10D_SECRET=x bin/first_allreduce; "
               "bin/c10d bench --cuda; }");
  ck_assert(strstr(shell_output, "needs libsodium"));
}

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, with_pkg_config, 0, 3);
  tcase_add_test(tests, with_find_package);
  tcase_add_test(tests, dlpack_from_c_plus_plus);
  tcase_add_test(tests, only_the_api_is_exported);
  tcase_add_test(tests, only_libc_and_libsodium_are_linked);
  tcase_add_test(tests, builds_without_cuda_and_without_check);
}
