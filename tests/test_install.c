/* The installed library, as an outside program meets it by following docs/installing.md. */
#include "support/jobs.h"

#define IN_NEW_FOLDER "set -e; top=$(mktemp -d); trap 'rm -r $top' EXIT; cd $top;"
#define INSTALLED                                                                                  \
  IN_NEW_FOLDER                                                                                    \
  "cmake --install '" BUILD_DIR "' --prefix $top/usr >/dev/null;"                                  \
  "export PKG_CONFIG_PATH=$(dirname $(find $top -name c10d.pc));"
#define SUMS "2 ranks, whose numbers add up to 1"

/* The first example as program.c, and block(NAME), which prints a block of docs/installing.md. */
#define WITH_PROGRAM                                                                               \
  "cp '" SOURCE_DIR "/examples/first_allreduce.c' program.c;"                                      \
  "block() { cat '" BUILD_DIR "/tests/manual/installing_'$1; };"
#define PROJECT(name)                                                                              \
  "{ echo 'cmake_minimum_required(VERSION 3.20)'; echo 'project(outside C)'; block " name "; }"    \
  ">CMakeLists.txt;"

START_TEST(with_pkg_config) {
  EXPECT_SHELL(0, "3 of 3",
               INSTALLED WITH_PROGRAM
               "cp program.c program.cpp;"
               "block 3.sh | sed 's/$/ -Wall -Wextra -Wpedantic -Werror/' | sh -e;"
               "run() { usr/bin/c10d run -n 2 ./$1 | grep -F 'rank 1: " SUMS "'; };"
               "{ run program; run program-c++; rm $(find . -name 'libc10d.so*');"
               "run program-static; } | echo $(wc -l) of 3");
}

START_TEST(with_find_package) {
  EXPECT_SHELL(0, SUMS,
               INSTALLED WITH_PROGRAM PROJECT("1.cmake") /* and the same, statically: */
               "block 1.cmake | sed 's/(program/(static/; s/::c10d/&_static/' >>CMakeLists.txt;"
               "cmake -B b -DCMAKE_PREFIX_PATH=$top/usr; cmake --build b;"
               "b/static; c10d run -n 2 b/program");
}

START_TEST(from_the_debian_package) {
  if (shell("command -v dpkg-shlibdeps && command -v file") != 0) {
    note_skipped("the Debian package needs dpkg-dev and file");
    return;
  }
  EXPECT_SHELL(
      0, SUMS,
      IN_NEW_FOLDER WITH_PROGRAM
      "manifest='" BUILD_DIR "/install_manifest.txt'; echo 'may belong to root' >\"$manifest\";"
      "umask 077; cpack --config '" BUILD_DIR "/CPackConfig.cmake' -D CPACK_CMAKE_GENERATOR=Ninja;"
      "grep 'may belong to root' \"$manifest\";"
      "dpkg-deb --contents c10d_*.deb | grep -v '^.......r' && exit 1;"
      "dpkg-deb --field c10d_1.*.deb Depends | grep libc6; dpkg-deb --extract c10d_*.deb .;"
      "export PKG_CONFIG_PATH=$(dirname $(find $top/usr -name c10d.pc));"
      "block 3.sh | head -n 1 | sh -e; usr/bin/c10d run -n 2 ./program");
}

START_TEST(with_nvcc) {
  if (shell("nvcc -ptx -x cu /dev/null -o /dev/null") != 0) {
    note_skipped("linking with nvcc needs the CUDA toolkit");
    return;
  }
  EXPECT_SHELL(0, SUMS,
               INSTALLED WITH_PROGRAM
               "cp program.c program.cu; block 4.sh | sh -e; usr/bin/c10d run -n 2 ./program");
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
      "sed -n 's/.*visibility(\"default\"))) [^(]*\\(c10d_[a-z_0-9]*\\)(.*/T \\1/p' | sort >api;"
      "nm -D --defined-only $(find . -name libc10d.so) | cut -c18- | sort | diff api -;"
      "nm -g --defined-only $(find . -name libc10d.a) | grep ' ' | cut -c18- | sort | diff api -;"
      "grep -q c10d_allreduce api; echo same");
}

START_TEST(only_libc_and_libsodium_are_linked) {
  EXPECT_SHELL(1, "",
               "objdump -p '" BUILD_DIR "/lib/libc10d.so' | grep NEEDED |"
               "grep -v -e libc.so -e ld-linux -e libsodium.so -e libdl.so -e libpthread.so");
}

/* From the working tree in place of a clone, and without the optional parts, which is quicker. The
 * project has flags that c10d must overrule: fast math would fail on the #error, and CMake's
 * link-time optimization on its archiver, which Debian's clang lacks. */
START_TEST(with_fetch_content) {
  EXPECT_SHELL(
      1, "built without the CUDA toolkit",
      IN_NEW_FOLDER WITH_PROGRAM PROJECT("2.cmake") /* c10d's files are those with _GNU_SOURCE: */
      "printf '#if __FAST_MATH__ && defined _GNU_SOURCE\\n#error\\n#endif\\n' >exact.h;"
      "CFLAGS=\"-flto -ffast-math -include $top/exact.h\" cmake -B b -DREPOSITORY=unused "
      "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON -DCMAKE_C_COMPILER_AR=/bin/false "
      "-DFETCHCONTENT_SOURCE_DIR_C10D='" SOURCE_DIR "' -DC10D_CUDA=OFF -DC10D_SODIUM=OFF >log;"
      "cmake --build b -j2 >log;"
      "nm -g --defined-only $(find b -name libc10d.a) | grep ' ' | grep -v ' c10d_' && exit 2;"
      "nm $(find b -name libc10d.so) | grep set_fast_math && exit 2;"
      "c10d=$(find b -type f -name c10d); $c10d run -n 2 b/program;"
      "C10D_SECRET=x b/program || $c10d bench --cuda");
  ck_assert(strstr(shell_output, SUMS) && strstr(shell_output, "needs libsodium"));
}

void add_tests(TCase *tests) {
  tcase_add_test(tests, with_pkg_config);
  tcase_add_test(tests, with_find_package);
  tcase_add_test(tests, from_the_debian_package);
  tcase_add_test(tests, with_nvcc);
  tcase_add_test(tests, dlpack_from_c_plus_plus);
  tcase_add_test(tests, only_the_api_is_exported);
  tcase_add_test(tests, only_libc_and_libsodium_are_linked);
  tcase_add_test(tests, with_fetch_content);
}
