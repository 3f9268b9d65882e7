package sim

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

func tagsToCreate(params url.Values, resourceType string) (map[string]string, error) {
	if got := params.Get("TagSpecification.1.ResourceType"); got != "" && got != resourceType {
		return nil, clientError("InvalidParameterValue", "'%s' is not a valid taggable resource type for this operation.", got)
	}
	return tagsIn(params, "TagSpecification.1.Tag")
}

const maxTags = 50

var errTooManyTags = clientError("TagLimitExceeded", "The maximum number of tags has been reached.")

// tagsIn returns the tags of a parameter such as Tag.N.
func tagsIn(params url.Values, name string) (map[string]string, error) {
	tags := map[string]string{}
	for i := 1; params.Has(fmt.Sprintf("%s.%d.Key", name, i)); i++ {
		key := params.Get(fmt.Sprintf("%s.%d.Key", name, i))
		value := params.Get(fmt.Sprintf("%s.%d.Value", name, i))
		switch {
		case i > maxTags:
			return nil, errTooManyTags
		case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256 || strings.HasPrefix(key, "aws:"):
			return nil, clientError("InvalidParameterValue", "The tag '%s' is not valid.", key)
		}
		tags[key] = value
	}
	return tags, nil
}

// createTags adds tags to an interface, and replaces the values of those that it has.
func (c *Cloud) createTags(params url.Values) (reply, error) {
	ids := list(params, "ResourceId")
	if len(ids) != 1 || !strings.HasPrefix(ids[0], "eni-") {
		return nil, clientError("InvalidID", "The simulator tags only interfaces, one at a time")
	}
	eni, err := c.interfaceToWrite(url.Values{"NetworkInterfaceId": ids})
	if err != nil {
		return nil, err
	}
	added, err := tagsIn(params, "Tag")
	if err != nil {
		return nil, err
	}
	tags := map[string]string{}
	maps.Copy(tags, eni.Tags)
	maps.Copy(tags, added)
	if len(tags) > maxTags {
		return nil, errTooManyTags
	}
	eni.Tags = tags
	c.write(func(s state) { s.put(eni) })
	return done{true}, nil
}

type tagItem struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func tagItems(tags map[string]string) (items []tagItem) {
	for key, value := range tags {
		items = append(items, tagItem{key, value})
	}
	return items
}

// tagField gives the values for a filter by tag, if the name is of one.
func tagField(tags map[string]string, name string) (values []string, byTag bool) {
	key, byValue := strings.CutPrefix(name, "tag:")
	if value, tagged := tags[key]; byValue && tagged {
		return []string{value}, true
	}
	if name == "tag-key" {
		return slices.Collect(maps.Keys(tags)), true
	}
	return nil, byValue
}
