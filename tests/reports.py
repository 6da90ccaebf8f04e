"""Reading a report back."""

import base64
import html
import re


class Report:
    def __init__(self, path):
        self.path, self.source = path, path.read_text(encoding="utf-8")

    @classmethod
    def of(cls, model, folder, **options):
        model.report(folder / "report.html", **options)
        return cls(folder / "report.html")

    def all(self, pattern):
        return [html.unescape(each) for each in re.findall(pattern, self.source, re.DOTALL)]

    def section(self, name):
        (inside,) = re.findall(f'<section id="{name}">(.*?)</section>', self.source, re.DOTALL)
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())

    @property
    def failures(self):
        return self.all('class="failure">(.*?)</p>')

    @property
    def code(self):
        return self.all("<pre><code>(.*?)</code>")[0]

    @property
    def figures(self):
        return [base64.b64decode(each).decode() for each in self.all('svg\\+xml;base64,(.*?)"')]

    @property
    def prose(self):
        return re.sub('base64,[^"]*', "", self.source)
