import fc from 'fast-check';

/** Fixed, so that a run can be repeated. Set SEED to try others. */
export const SEED = Number(process.env.SEED ?? 20270101);

/** Checks a fast-check property as one assertion, whose name gives the seed. */
export async function holdsForAll(t, property, numRuns = 300) {
  const run = await fc.check(property, { seed: SEED, numRuns });
  const failure = run.failed
    ? { report: await fc.asyncDefaultReportMessage(run), cause: String(run.errorInstance) }
    : {};
  t.notOk(run.failed, `holds for ${run.numRuns} generated cases (SEED=${SEED})`, failure);
}
