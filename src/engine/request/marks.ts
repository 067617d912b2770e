/** Defines the marks that stand in a shown value for a part that is left out, and recognises them. */

export function cutMark(characters: number): string {
  return `… [cut: ${characters} more characters]`;
}

export function notTextMark(bytes: number): string {
  return `[not text: ${bytes} bytes]`;
}

export function isCut(shown: string): boolean {
  return /\[cut: \d+ more characters\]/.test(shown);
}

export function hasBinaryPart(shown: string): boolean {
  return /\[not text: \d+ bytes\]/.test(shown);
}

export function isShownWhole(shown: string): boolean {
  return !isCut(shown) && !hasBinaryPart(shown);
}
