export { after_hours } from './after-hours.js';
export { amount_cap } from './amount-cap.js';
export { geo_block } from './geo-block.js';
export { mcc_block } from './mcc-block.js';
export { receipt_required } from './receipt-required.js';
export { structuring } from './structuring.js';
