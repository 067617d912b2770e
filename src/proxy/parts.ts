import type { Connections } from './connections.js';
import type { ControlClient } from './control-client.js';
import type { HeldBodies } from './held-bodies.js';
import type { Holds } from './holds.js';
import type { Notices } from './notices.js';
import type { Readers } from './readers.js';
import type { Recorder } from './recorder.js';
import type { Secrets } from './secrets.js';
import type { Turns } from './turns.js';
import type { Upstreams } from './upstreams.js';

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
