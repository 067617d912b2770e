import type { Readers } from './authorize/body-readers.js';
import type { Recorder } from './authorize/ledger-client.js';
import type { Holds } from './authorize/waiting-requests.js';
import type { ControlClient } from './control/client.js';
import type { Turns } from './control/turn-cache.js';
import type { Secrets } from './credentials/store.js';
import type { HeldBodies } from './downstream/body-buffer.js';
import type { Connections } from './downstream/connection-limits.js';
import type { Notices } from './notices.js';
import type { Upstreams } from './upstream/pools.js';

/** What every step of a request's way works with. */
export interface Parts {
  isSidecar: boolean;
  turns: Turns;
  control: ControlClient;
  upstreams: Upstreams;
  secrets: Secrets;
  connections: Connections;
  bodies: HeldBodies;
  notices: Notices;
  readers: Readers;
  recorder: Recorder;
  holds: Holds;
}
