import type { ControlClient } from '../control/client.js';
import type { Turns } from '../control/turn-cache.js';
import type { Secrets } from '../credentials/store.js';
import type { HeldBodies } from '../downstream/body-buffer.js';
import type { Upstreams } from '../upstream/pools.js';
import type { Readers } from './body-readers.js';
import type { Recorder } from './ledger-client.js';
import type { Holds } from './waiting-requests.js';

/** The long-lived parts of the proxy that authorizing a request uses. */
export interface AuthorizeServices {
  turns: Turns;
  control: ControlClient;
  upstreams: Upstreams;
  secrets: Secrets;
  bodies: HeldBodies;
  readers: Readers;
  recorder: Recorder;
  holds: Holds;
}
