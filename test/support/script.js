/** For a script that uses the test harness. */
const teardowns = [];

/** What a test's `t` is to the harness. */
export const run = { teardown: (step) => teardowns.push(step) };

export async function tearDown() {
  while (teardowns.length > 0) await teardowns.pop()();
}
