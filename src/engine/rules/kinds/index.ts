/** Lists every kind of spend rule. The name of each export is the `kind` that a bundle uses. */
export { after_hours } from './after-hours.js';
export { amount_cap } from './amount-cap.js';
export { geo_block } from './geo-block.js';
export { mcc_block } from './mcc-block.js';
export { receipt_required } from './receipt-required.js';
export { structuring } from './structuring.js';
