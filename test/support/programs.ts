// This file decides whether a test can run with the system programs that are installed.

/**
 * This tells whether a test that needs these system programs must be skipped: `test.skipIf(lacks("git"))`.
 * In CI nothing is skipped, so a missing program fails the test.
 */
export function lacks(...programs: string[]): boolean {
  if (process.env.CI) return false;
  return programs.some((program) => Bun.which(program) === null);
}
