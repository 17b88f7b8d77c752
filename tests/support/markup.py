"""Reads pages with no browser."""

import html
import re


def get(server, path, **parameters):
    answer = server.http.get(path, params=parameters or None)  # Even empty ones replace the path's own.
    assert answer.status_code == 200, answer.text
    return answer.text


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def rows(page, table):
    """The text of a table's rows, by the table's name."""
    body = page.partition(f'<div id="{table}">')[2].partition("<tbody>")[2].partition("</tbody>")[0]
    return [list(map(words, re.findall("<td.*?</td>", row, re.DOTALL))) for row in body.split("<tr>")[1:]]
