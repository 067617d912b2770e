/** Finds invisible characters in text, so that they can be shown to a person who approves it. */

/** Characters that a reader cannot see, or that change how the characters around them are shown. */
const HIDDEN = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;

const PICTURE = String.raw`\p{Extended_Pictographic}(?:\uFE0F|\p{Emoji_Modifier})?`;
const JOINING_LETTER = String.raw`[\p{sc=Arabic}\p{sc=Devanagari}\p{sc=Bengali}\p{sc=Malayalam}\p{sc=Sinhala}\p{sc=Kannada}\p{sc=Telugu}]`;

/** The legitimate uses of such characters: inside an emoji, and between the letters of a script whose letters join. */
const ORDINARY = [
  String.raw`\u{1F3F4}\u{E0067}\u{E0062}(?:\u{E0065}\u{E006E}\u{E0067}|\u{E0073}\u{E0063}\u{E0074}|\u{E0077}\u{E006C}\u{E0073})\u{E007F}`,
  String.raw`${PICTURE}(?:\u200D${PICTURE})*`,
  String.raw`[\d#*]\uFE0F\u20E3`,
  String.raw`${JOINING_LETTER}[\u200C\u200D](?=${JOINING_LETTER})`,
];

const PATTERN = new RegExp(`${ORDINARY.join('|')}|(${HIDDEN})`, 'gu');

export interface Piece {
  /** For a hidden character, its code point, such as `U+202E`. */
  text: string;
  isHidden: boolean;
}

export function piecesOf(text: string): Piece[] {
  const pieces: Piece[] = [];
  let shownFrom = 0;
  for (const { 1: hidden, index } of text.matchAll(PATTERN)) {
    if (hidden === undefined) continue;
    const code = hidden.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0');
    pieces.push({ text: text.slice(shownFrom, index), isHidden: false }, { text: `U+${code}`, isHidden: true });
    shownFrom = index + hidden.length;
  }
  return [...pieces, { text: text.slice(shownFrom), isHidden: false }].filter((piece) => piece.text !== '');
}

/** For plain text: each hidden character is written as `[U+202E]`. */
export function reveal(text: string): string {
  return piecesOf(text)
    .map((piece) => (piece.isHidden ? `[${piece.text}]` : piece.text))
    .join('');
}
