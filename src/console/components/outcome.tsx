/** Shows how a recorded request ended, and what the API answered. */
import type { ReactNode } from 'react';
import type { Ending, Result } from '../../control/records/ending.js';
import { Badge, type Tone } from './badge.js';
import { Notice } from './page.js';

export const RESULTS: Record<Result, { word: string; tone: Tone; advice?: string }> = {
  sent: { word: 'Sent', tone: 'good' },
  refused: { word: 'Refused', tone: 'bad', advice: 'It does not count as money sent.' },
  not_sent: { word: 'Not sent', tone: 'neutral' },
  unknown: {
    word: 'Result unknown',
    tone: 'warning',
    advice: 'The API may have acted, so check with it before trying again.',
  },
};

/** The standard phrases. The API's own phrase is not stored, because it could hold a secret. */
const PHRASES: Record<number, string> = {
  200: 'OK',
  201: 'Created',
  202: 'Accepted',
  204: 'No Content',
  301: 'Moved Permanently',
  302: 'Found',
  303: 'See Other',
  307: 'Temporary Redirect',
  308: 'Permanent Redirect',
  400: 'Bad Request',
  401: 'Unauthorized',
  402: 'Payment Required',
  403: 'Forbidden',
  404: 'Not Found',
  405: 'Method Not Allowed',
  409: 'Conflict',
  410: 'Gone',
  413: 'Content Too Large',
  422: 'Unprocessable Content',
  429: 'Too Many Requests',
  500: 'Internal Server Error',
  502: 'Bad Gateway',
  503: 'Service Unavailable',
  504: 'Gateway Timeout',
};

/** Says what happened to this one try. */
function answerOf({ outcome, upstream_status: status, upstream_body }: Ending): string {
  if (outcome === 'not_sent') return 'it never reached the API';
  if (outcome === 'unknown') return 'no answer from the API has been recorded';
  if (status === null) return 'the connection was opened';
  if (upstream_body === 'refused') return `the API answered with an error, under status ${status}`;
  if (upstream_body === 'unclear') return `the API answered ${status}, but its answer did not confirm success`;
  return `the API answered ${status} ${PHRASES[status] ?? ''}`.trim();
}

function detailOf(ending: Ending): string {
  return ending.result_from ? `on a retry. On the first try, ${answerOf(ending)}` : answerOf(ending);
}

/** For example, "Refused: the API answered 402 Payment Required". */
export function endingInWords(ending: Ending): string {
  return `${RESULTS[ending.result].word}${ending.result_from ? '' : ':'} ${detailOf(ending)}`;
}

/** The short form, for a row in a list. It gives the API's answer only where that needs attention. */
export function Outcome({ of }: { of: Ending }): ReactNode {
  const { word, tone } = RESULTS[of.result];
  const isPlain = of.result === 'sent' && !of.result_from;
  return (
    <span>
      <Badge tone={tone}>{word}</Badge> {!isPlain && <span className="muted small">{detailOf(of)}</span>}
    </span>
  );
}

/** The long form, for a page about one request. */
export function OutcomeNotice({ of, children }: { of: Ending; children?: ReactNode }): ReactNode {
  const { tone, advice } = RESULTS[of.result];
  return (
    <Notice tone={tone} title={endingInWords(of)}>
      {advice && <p>{advice}</p>}
      {children}
    </Notice>
  );
}
