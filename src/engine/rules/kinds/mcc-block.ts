/** The spend rule that fires on a payment with a blocked merchant category code (MCC). */
import { kind } from '../kind.js';
import { mccs, severity } from '../terms.js';

export const mcc_block = kind({
  meaning: 'A payment of any size is in one of these merchant categories.',
  shape: { mccs, severity },
  needs: ['mcc'],
  test: (_rule, { mcc }) => `merchant category ${mcc} is blocked`,
});
