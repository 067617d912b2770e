/** Reads a mail header's list of addresses, in only the forms that every parser reads alike. */
import { wordsIn } from './content.js';

export interface Mailbox {
  address: string;
  /** The display name, or empty. */
  name: string;
}

/** No `%` or `!`, by which old servers route to another domain, and no `=`, which could start an encoded word. */
const ADDRESS = String.raw`[\w+'\-]+(?:\.[\w+'\-]+)*@[A-Za-z\d\-]+(?:\.[A-Za-z\d\-]+)+`;
const LETTERS = String.raw`\w\p{L}\p{M}'\u2019\-`;
/** Even in quotes, a name has nothing that a careless parser could take for an address or a group. */
const NAME = String.raw`"([${LETTERS} ,.&+/#!?*|()]*)"[ \t]*|([${LETTERS}=][${LETTERS} \t.=?+/]*)(?<!\.)`;
const MAILBOX = new RegExp(
  String.raw`(?:(${ADDRESS})|(?:${NAME})?<(${ADDRESS})>)(?:$|[ \t]*,[ \t]*(?!$|[ \t]))`,
  'guy',
);
const PLAIN_WORDS = new RegExp(String.raw`^[${LETTERS} \t.]*$`, 'u');

/** Undefined for a list with anything else in it, such as a group, a comment or a route. */
export function mailboxesIn(value: string): Mailbox[] | undefined {
  const matches = [...value.matchAll(MAILBOX)];
  if (matches.reduce((length, [all]) => length + all.length, 0) !== value.length) return undefined;
  const mailboxes = matches.map(([, bare, quoted, words = '', bracketed]) => ({
    address: bare ?? bracketed!,
    name: quoted ?? unquotedName(words),
  }));
  return mailboxes.every((each): each is Mailbox => each.name !== undefined) ? mailboxes : undefined;
}

/** Some parsers decode a header before they split it, so an encoded word may hold only what could stand there bare. */
function unquotedName(words: string): string | undefined {
  let isClear = true;
  const name = wordsIn(words, () => (isClear = false)).trim();
  return isClear && PLAIN_WORDS.test(name) ? name : undefined;
}
