/** Keeps a Socket Mode connection to Slack open. */
import { SocketModeClient } from '@slack/socket-mode';
import type { SlackApp } from '../../config/connections.js';
import { pause, type Services } from './services.js';
import { clientOptions, counted, SILENT, type SlackFailure } from './web-api.js';

const HELLO_MS = 30_000;
const BACK_OFF_MS = [0, 1000, 2000, 5000, 15_000, 60_000];
/** A socket that closes sooner than this counts as a failure, so that we never reconnect in a tight loop. */
const STEADY_MS = 5000;

export interface Envelope {
  type: string;
  body: unknown;
  ack: (response?: object) => Promise<void>;
}

export interface SocketEvents {
  onEnvelope: (envelope: Envelope) => void;
  onState: (isOpen: boolean) => void;
}

/**
 * Runs until the connection is closed. The SDK can reconnect by itself, but if Slack is unreachable or refuses the token
 * at that moment, it throws where nothing can catch the error, which would end the process.
 */
export async function holdSocket(services: Services, app: SlackApp, events: SocketEvents): Promise<void> {
  const { log, signal } = services;
  let failures = 0;
  while (!signal.aborted) {
    let wait = 0;
    try {
      const openMs = await useOneSocket(services, app, events);
      if (openMs >= STEADY_MS) failures = 0;
    } catch (error) {
      const { message: cause, waitMs = 0 } = error as SlackFailure;
      if (!signal.aborted) log.warn({ cause }, "Slack's socket could not be opened with the app token");
      wait = waitMs;
    }
    await pause(Math.max(wait, BACK_OFF_MS[failures++] ?? BACK_OFF_MS.at(-1)!), signal);
  }
}

/** Returns how long the socket was open. */
async function useOneSocket(
  { log, metrics, signal }: Services,
  { appToken, apiUrl }: SlackApp,
  { onEnvelope, onState }: SocketEvents,
): Promise<number> {
  const client = new SocketModeClient({
    appToken,
    autoReconnectEnabled: false,
    logger: SILENT,
    clientOptions: clientOptions(apiUrl),
  });
  const closed = new Promise((resolve) => client.once('disconnected', resolve));
  const close = (): void => void client.disconnect();
  const noHello = setTimeout(close, HELLO_MS);
  signal.addEventListener('abort', close);
  client.on('slack_event', onEnvelope);
  try {
    await counted(metrics, 'apps.connections.open', client.start());
    clearTimeout(noHello);
    const openedAt = performance.now();
    log.info('connected to Slack');
    onState(true);
    await closed;
    return performance.now() - openedAt;
  } finally {
    clearTimeout(noHello);
    signal.removeEventListener('abort', close);
    onState(false);
  }
}
