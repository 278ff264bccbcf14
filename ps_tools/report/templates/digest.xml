<?xml version="1.0" encoding="utf-8"?>
{% import "digest-parts.html" as parts %}
<feed xmlns="http://www.w3.org/2005/Atom">
<id>urn:ps-tools:digest:{{ feed }}</id>
<title>{{ site }}</title>
<link rel="self" href="digest.xml"/>
<link href="index.html"/>
<updated>{{ issues[0].time }}</updated>
<author><name>ps-tools</name></author>
{% for issue in issues %}
{% for paper in issue.papers %}
<entry>
  <id>urn:ps-tools:digest:{{ feed }}:{{ paper.id }}</id>
  <title>{{ loop.index }}. {{ paper.title }}</title>
  <link href="{{ paper.link }}"/>
  <updated>{{ issue.time }}</updated>
  <summary>{{ parts.standing(paper) | capitalize }}. {{ paper.abstract }}</summary>
</entry>
{% endfor %}
{% endfor %}
</feed>
