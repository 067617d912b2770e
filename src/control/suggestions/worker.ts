/** Works out one act's suggestions off the main thread, where a long history would stall all traffic under `serve`. */
import { parentPort, workerData } from 'node:worker_threads';
import { type Act, suggestForAct } from '../../engine/suggestions/for-act.js';

parentPort?.postMessage(suggestForAct(workerData as Act), []);
