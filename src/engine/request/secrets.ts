/**
 * Finds the secrets among a request's values, so that none is stored or shown.
 *
 * A grant's key still includes them. An agent could abuse hiding to keep something from an approver, so each secret
 * hides at most one value or one word.
 */

export const HIDDEN = '[hidden]';

/**
 * Decides how readily a value is hidden. A skill's author bound a value so that a person would see it, so it is hidden
 * only if it is surely a secret, which `token: "USDC"` is not. An undeclared value is hidden if it might be one.
 */
export type FieldRole = 'bound' | 'undeclared';

// These are tested against a name's words, joined by underscores.
const SURELY_SECRET = [
  'secret|password|passwd|passphrase|passcode|cookie|client_?assertion|mnemonic|seed_?phrase',
  '(?:api|access|private|secret|signing|encryption|master|auth)_?key',
  '(?:access|refresh|auth|api|session|bearer|security|bot|(?<![a-z])id)_?token',
  '(?:card|(?<![a-z])cc)_?(?:details_|data_)?(?:number|num|no)|(?:security|card|card_verification)_?code',
  '(?<![a-z])(?:cvc|cvv|csc|cvn|pan|pin|otp|pwd|ssn)',
].join('|');
const POSSIBLY_SECRET =
  'token|credential(?:s_key)?|authorization|signature|jwt|(?<![a-z])(?:pass|auth)|^query_(?:key|sig)|^header_.*_key';
const ENDING = String.raw`s?(?:_?(?:value|string|text|data|hash|pem|base64|code|number|new|old|current|confirm|confirmation|\d))?$`;
const NAMES = {
  bound: new RegExp(`(?:${SURELY_SECRET})${ENDING}`),
  undeclared: new RegExp(`(?:${SURELY_SECRET}|${POSSIBLY_SECRET})${ENDING}`),
};

/** Only ASCII is decoded, since every name and separator is ASCII. */
const ESCAPE = /%[0-7][\da-f]/gi;

function unescaped(text: string): string {
  return text.replace(ESCAPE, (escape) => String.fromCharCode(Number.parseInt(escape.slice(1), 16)));
}

export function isSecretName(name: string, role: FieldRole): boolean {
  const words = unescaped(name.slice(-80))
    .replace(/\[\d*\]/g, '')
    .replace(/(?<=[a-z])(?=[A-Z])/g, '_')
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return words !== null && NAMES[role].test(words.join('_'));
}

const LINE_END = String.raw`(?:\s|\\n){1,8}`;

/**
 * Patterns that identify a secret wherever it appears. The prefix stays visible, to show what kind it was. No pattern
 * matches across the dots of a host name, or an agent could hide where a request points.
 */
const SECRET_PATTERNS = new RegExp(
  [
    // Stripe, Slack, GitHub, GitLab, OpenAI and Anthropic, npm, Shopify, Google, SendGrid, and Countersign itself
    String.raw`(?<=(?<![a-zA-Z\d])(?:[sr]k_(?:live|test)_|whsec_|xox[abeprs]-|xapp-|gh[oprsu]_|github_pat_|glpat-))[\w-]{8,}`,
    String.raw`(?<=(?<![\w-])(?:sk-|cs[aikprs]_|npm_|shp(?:at|ss)_|AIza|ya29\.|SG\.[\w-]{22}\.))[\w-]{30,}`,
    // A JSON web token, and the lines of a private key
    String.raw`(?<![\w.@-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{20,}`,
    String.raw`(?<=PRIVATE KEY-----)(?:${LINE_END}[a-zA-Z\d+/=]{64,76})+(?:${LINE_END}[a-zA-Z\d+/=]{1,63}(?=${LINE_END}-----END))?`,
    // The password in a URL. One that a shell could run as a command stays visible, and so does the rest of a query.
    String.raw`(?<=://[\w.%~+-]{0,64}:)(?:[\w.%~+=!*,$-]{1,256}|(?:[\w.%~+=!*,()-]|&(?![\w.%-]{1,64}=)){1,256})(?=@)`,
    // The password in curl's `-u name:password`
    String.raw`(?<=\bcurl\b[^\n]{0,256} (?:-u|--user) ?["']?[\w.@-]{1,64}:)[\w.%~+=!*,@#^-]{1,256}`,
    // In a path: the secret of a Slack, Discord or Telegram webhook, a card's number, and a parameter
    String.raw`(?<=/services/T\w{1,20}/B\w{1,20}/|/webhooks/\d{15,25}/|/bot\d{5,15}:)[\w-]{20,}`,
    String.raw`(?<=/cards?/)\d{13,19}(?!\w)|(?<=/[\w.-]{0,64};(?:password|secret|token|jsessionid)=)[\w%-]+`,
  ].join('|'),
  'g',
);

/** Where a secret is in a text, and what is shown in its place. */
interface Secret {
  start: number;
  end: number;
  mask: string;
}

/** `matchAll` first copies its pattern, which costs far more than searching a short text that has no match. */
function matchesIn(text: string, pattern: RegExp): Iterable<RegExpExecArray> {
  return text.search(pattern) === -1 ? [] : text.matchAll(pattern);
}

function shapesIn(text: string): Secret[] {
  return [...matchesIn(text, SECRET_PATTERNS)].map(({ 0: found, index }) => ({
    start: index,
    end: index + found.length,
    mask: HIDDEN,
  }));
}

/** Most cards have 16 digits, American Express has 15, and Diners Club 14. */
const CARD =
  /(?<![\w.-])(?:(?:[4-6]\d|2[2-7]|35)\d\d(?:[ -]?\d{4}){3}|3[046-9]\d\d[ -]?\d{6}[ -]?\d{4,5})(?![\w-]|\.\d)/g;

function cardsIn(text: string): Secret[] {
  return [...matchesIn(text, CARD)].flatMap(({ 0: written, index: start }) => {
    const digits = written.replace(/\D/g, '');
    const doubled = digits.split('').map((digit, index) => Number(digit) * (2 - ((digits.length - index) % 2)));
    const checksum = doubled.reduce((sum, each) => sum + (each > 9 ? each - 9 : each), 0);
    const mask = `[hidden card number ending ${digits.slice(-4)}]`;
    return checksum % 10 === 0 ? { start, end: start + written.length, mask } : [];
  });
}

/** The separators between a name and its value. */
const SEPARATORS = [
  // A YAML block, and an element of XML
  String.raw`: [|>][+-]?\r?\n[ \t]{1,64}`,
  String.raw`(?<=<[\w:.-]{1,64})(?: [^<>]{1,200})?>\s{0,64}(?:<!\[CDATA\[)?`,
  // A query, a header, JSON or a file of settings, and a multipart body
  String.raw`["']?(?:[ \t]{0,64}(?:=>|:=|[=:>])[ \t]{0,64}["']?|\r\n\r\n)`,
  // An option of a command
  String.raw`(?<=(?<!\S)--[\w-]{1,62}) {1,8}["']?(?!-)`,
].join('|');
const WORD = String.raw`(?:[\w.~+/%!#*^$\u00c0-\u1fff\u3040-\ud7ff-]|@(?![\w-]{1,63}\.)){1,4096}=*`;

/** A name inside text, and the one word after it. */
const IN_TEXT = new RegExp(
  String.raw`(?<![\w.%[\]-]|</(?:\w{1,32}:)?)([\w.%[\]-]{1,64})(?:${SEPARATORS})(?:(?:Bearer|Basic|Token|token|Bot) )?(?=(${WORD}))`,
  'g',
);

function namedIn(text: string, role: FieldRole, where: 'anywhere' | 'in a query'): Secret[] {
  const secrets: Secret[] = [];
  let label = '';
  for (const { 0: lead, 1: own = '', 2: value = '', index } of matchesIn(text, IN_TEXT)) {
    const start = index + lead.length;
    const isInQuery = /(?:[?&]|&amp;)$/.test(text.slice(Math.max(0, index - 5), index));
    // As in YAML or XML, where `name: API_KEY` is followed by `value: …`.
    const isLabelled = label !== '' && /value(?:\]|%5D)?$/i.test(own) && /[a-z]/i.test(value);
    const names = [isInQuery ? `query:${own}` : own, ...(isLabelled ? [label] : [])];
    label = /(?:name|key)(?:\]|%5D)?$/i.test(own) ? value : '';
    if (start < (secrets.at(-1)?.end ?? 0) || (where === 'in a query' && !isInQuery)) continue;
    if (!names.some((name) => isSecretName(name, 'undeclared'))) continue;

    // In a bound value, the word after "password:" may be exactly what the approver has to judge.
    const isSure = /^(?=.*\d)\S{12,}$/.test(value) || (isInQuery && isSecretName(own, 'bound'));
    if (role === 'undeclared' || isSure) secrets.push({ start, end: start + value.length, mask: HIDDEN });
  }
  return secrets;
}

const QUERY_VALUE = /[^\s&=;"<>]+/g;
/** No pattern matches across this character, so a secret found in one value of a query never extends into the next. */
const BETWEEN_VALUES = '<';
const MAX_NESTING = 5;

/**
 * Decodes, once, each value in a text that has a percent-escape. `places` maps each decoded character to its index in
 * the text.
 */
function decodedValuesIn(text: string): { decoded: string; places: number[] } {
  let decoded = '';
  const places: number[] = [];
  for (const { 0: written, index } of text.matchAll(QUERY_VALUE)) {
    if (written.search(ESCAPE) === -1) continue;
    decoded += unescaped(written.replaceAll('+', ' ')) + BETWEEN_VALUES;
    for (let at = 0; places.length < decoded.length;) {
      places.push(index + at);
      at += written[at] === '%' && written.slice(at, at + 3).search(ESCAPE) === 0 ? 3 : 1;
    }
  }
  return { decoded, places };
}

/** Runs `find` on a text, and on whatever is percent-encoded in it, such as a URL in another URL's query. */
function secretsIn(text: string, find: (text: string) => Secret[], nesting = 0): Secret[] {
  if (nesting === MAX_NESTING || text.search(ESCAPE) === -1) return find(text);
  const { decoded, places } = decodedValuesIn(text);
  const inside = secretsIn(decoded, find, nesting + 1);
  return [...find(text), ...inside.map(({ start, end, mask }) => ({ start: places[start]!, end: places[end]!, mask }))];
}

/** Replaces each secret with its mask, and leaves the rest unchanged. Secrets that overlap share one mask. */
function masked(text: string, secrets: Secret[]): string {
  if (secrets.length === 0) return text;
  let shown = '';
  let from = 0;
  for (const { start, end, mask } of secrets.toSorted((a, b) => a.start - b.start)) {
    if (start >= from) shown += text.slice(from, start) + mask;
    from = Math.max(from, end);
  }
  return shown + text.slice(from);
}

/** Hides secrets in a path or a key, where only their shape or their name in a URL's query identifies them. */
export function withoutKnownShapes(text: string): string {
  return masked(
    text,
    secretsIn(text, (each) => [...shapesIn(each), ...namedIn(each, 'bound', 'in a query')]),
  );
}

/** Hides secrets in one value's text, which may itself be a URL, a command, a message or a document. */
export function textWithoutSecrets(text: string, role: FieldRole): string {
  // A bound value that is all digits may be any kind of id.
  if (role === 'bound' && /^\d+$/.test(text)) return text;
  return masked(
    text,
    secretsIn(text, (each) => [...shapesIn(each), ...namedIn(each, role, 'anywhere'), ...cardsIn(each)]),
  );
}
