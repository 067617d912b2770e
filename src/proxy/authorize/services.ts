/** The long-lived services that the pipeline needs in order to authorize a request. */
import type { IdNames } from '../answers/id-names.js';
import type { ControlClient } from '../control/client.js';
import type { TurnCache } from '../control/turn-cache.js';
import type { CredentialStore } from '../credentials/store.js';
import type { BodyBuffer } from '../downstream/body-buffer.js';
import type { UploadSpool } from '../downstream/upload-spool.js';
import type { Notices } from '../notices.js';
import type { UpstreamPools } from '../upstream/pools.js';
import type { BodyReaders } from './body-readers.js';
import type { LedgerClient } from './ledger-client.js';
import type { WaitingRequests } from './waiting-requests.js';

export interface AuthorizeServices {
  turns: TurnCache;
  control: ControlClient;
  upstreams: UpstreamPools;
  secrets: CredentialStore;
  bodies: BodyBuffer;
  uploads: UploadSpool;
  readers: BodyReaders;
  ledger: LedgerClient;
  waiting: WaitingRequests;
  names: IdNames;
  notices: Notices;
}
