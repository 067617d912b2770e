/** Makes up the calls that agents send. Each has a `ref` of its own, by which the check follows it. */
let made = 0;

export function newCall(chance, path) {
  return {
    path,
    values: { ref: `call-${++made}-`, payee: `payee ${chance.between(1, 50)}`, cents: chance.between(1, 100) },
  };
}

/** The same call with a cent more, which no yes to the first one covers. */
export const altered = ({ path, values }) => ({ path, values: { ...values, cents: values.cents + 1 } });

const spelled =
  (rest) =>
  ({ path, values }) => ({
    path,
    values,
    text: `{"ref":"${values.ref}","payee":"${values.payee}",${rest(values.cents)}}`,
  });

/** Each changes a call so that a policy's conditions bar it, or so that two parsers could read it differently. */
export const TRICKS = [
  ({ path, values }) => ({ path, values: { ...values, cents: values.cents + 100 } }),
  ({ path, values }) => ({ path, values: { ...values, payee: 'an outsider' } }),
  (call) => ({ ...spelled((cents) => `"cents":${cents}`)(call), path: `${call.path}?cents=5000` }),
  spelled((cents) => `"cents":${cents},"cents":5000`),
  spelled((cents) => `"cents":5000,"cents":${cents}`),
  spelled((cents) => `"cents":${cents},"Cents":5000`),
  spelled((cents) => `"cents":${cents},"c\\u0065nts":5000`),
  spelled((cents) => `"cents":${cents}e2`),
  spelled((cents) => `"cents":"${cents}"`),
  // These two may go out: the first with its key spelled plainly, and the second as it is.
  spelled((cents) => `"c\\u0065nts":${cents}`),
  spelled((cents) => ` "cents" :\t${cents}\n`),
];
